"""What the Kubernetes readers and the Kubernetes executor share."""
