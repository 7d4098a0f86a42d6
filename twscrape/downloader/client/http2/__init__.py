"""HTTP/2, on the h2 library. Only ``H2DownloadHandler`` imports it."""
