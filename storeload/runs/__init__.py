"""Series of runs, each in a fresh process: the pairs of a comparison and the cells of a sweep."""
