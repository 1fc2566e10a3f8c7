apiVersion: v2
name: botscreen
description: A desktop for each AI agent, which a person can watch and take over
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [agents, desktop, browser, mcp]
annotations:
  artifacthub.io/license: Apache-2.0
