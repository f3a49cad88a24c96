"""Reports as self-contained HTML pages with charts."""
