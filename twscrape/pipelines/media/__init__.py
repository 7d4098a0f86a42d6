"""Pipelines that download the files and images which items name."""

from twscrape.pipelines.media.files import FilesPipeline
from twscrape.pipelines.media.images import ImageException, ImagesPipeline
from twscrape.pipelines.media.pipeline import FileInfo, MediaPipeline
from twscrape.pipelines.media.store import FileException, FSFilesStore

__all__ = [
    "FSFilesStore",
    "FileException",
    "FileInfo",
    "FilesPipeline",
    "ImageException",
    "ImagesPipeline",
    "MediaPipeline",
]
