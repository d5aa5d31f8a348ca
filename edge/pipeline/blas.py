"""Hold BLAS to one thread, since more would only spin on products as small as ours."""

from threadpoolctl import ThreadpoolController


class OneBlasThread:
    """Gives the caller's setting back on exit. threadpoolctl's `limit` is too slow for this.

    Inside another use of the same object it costs next to nothing.
    """

    def __init__(self) -> None:
        self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        self._depth = 0

    def __enter__(self) -> None:
        self._depth += 1
        if self._depth == 1:
            self._before = [(each, each.get_num_threads()) for each in self._libraries]
            for library, _ in self._before:
                library.set_num_threads(1)

    def __exit__(self, *exception: object) -> None:
        self._depth -= 1
        if not self._depth:
            for library, threads in self._before:
                library.set_num_threads(threads)
