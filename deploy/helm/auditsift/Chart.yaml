apiVersion: v2
name: auditsift
description: Finds misbehaving Kubernetes controllers in audit logs, and files each fault once
type: application
version: 0.1.0
appVersion: v0.1.0
kubeVersion: ">=1.27.0-0"
