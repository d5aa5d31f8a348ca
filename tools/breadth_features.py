"""Fill the cache with TDCAM's features for a set, as edge-train does before it trains."""

import sys
from pathlib import Path

from train.models.recipe import make_recipe
from train.sets.cache import FeatureCache
from train.sets.choose import read_data_set

if __name__ == "__main__":
    data = read_data_set([Path(sys.argv[1])], None, 1)
    cache = FeatureCache(make_recipe("tdcam", {}).front_end, ("log_mel", "gcc_phat"), data.array)
    cache.fill([each.audio for split in data.splits.values() for each in split])
