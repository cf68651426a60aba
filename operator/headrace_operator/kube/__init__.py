"""The Kubernetes side: the client, watches, the cache, leader election and Events."""
