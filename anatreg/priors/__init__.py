"""What tissue can do: the spectral, locally adaptive and elastic priors."""
