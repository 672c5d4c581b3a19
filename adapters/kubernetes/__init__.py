"""Reading a cluster: shared by the deployments source, the pod log source and the rollback executor."""
