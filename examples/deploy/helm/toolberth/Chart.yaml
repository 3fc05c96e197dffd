apiVersion: v2
name: toolberth
description: toolberth's workers and gateways, on a NATS cluster that you already run
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0"
