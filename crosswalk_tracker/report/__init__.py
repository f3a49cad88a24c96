"""What a run leaves to look at: `report.html`, and the same in Rerun."""
