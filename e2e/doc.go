// Package e2e tests terrajob on real parts: API server, kubelet, pods, both engines and MinIO. The tests need the
// build tag e2e, and root; "make test-e2e" runs them.
package e2e
