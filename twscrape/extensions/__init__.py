"""Components that watch a crawl through its signals."""
