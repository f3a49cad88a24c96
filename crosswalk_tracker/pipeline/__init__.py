"""The one wiring that live nodes and offline runs share: settings, vehicle state, tasks and outputs."""
