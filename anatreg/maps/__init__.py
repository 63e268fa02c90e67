"""What a transform does to tissue, as images and on surfaces."""
