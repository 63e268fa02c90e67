"""The steps from a vessel mask to its centerline graph. They visit the set voxels only."""
