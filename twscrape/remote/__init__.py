"""S3, Google Cloud Storage and FTP, for feeds and media alike. Every call blocks, so make it in a thread."""
