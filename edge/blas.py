"""Hold BLAS to one thread, since more would only spin on products as small as ours."""

from threadpoolctl import ThreadpoolController


class OneBlasThread:
    """Gives the caller's setting back on exit. threadpoolctl's `limit` is too slow for this."""

    def __init__(self) -> None:
        self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers

    def __enter__(self) -> None:
        self._before = [(each, each.get_num_threads()) for each in self._libraries]
        for library, _ in self._before:
            library.set_num_threads(1)

    def __exit__(self, *exception: object) -> None:
        for library, threads in self._before:
            library.set_num_threads(threads)
