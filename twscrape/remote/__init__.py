"""S3, Google Cloud Storage and FTP for feeds and media, and SMTP. Every call blocks, so make it in a thread."""
