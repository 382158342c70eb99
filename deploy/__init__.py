"""Ways to run wireshift: an image, a Compose stack, Kubernetes manifests, and a local broker."""
