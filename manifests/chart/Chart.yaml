apiVersion: v2
name: terrajob
description: Runs Terraform or OpenTofu from Kubernetes, in ephemeral Jobs, with state in an encrypted bucket.
type: application
version: 0.0.0-dev
appVersion: dev
kubeVersion: ">=1.31.0-0"
