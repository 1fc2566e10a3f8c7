# A screen with two servers. Its MCP URL also offers their tools, as files__… and browser__….
apiVersion: botscreen.dev/v1alpha1
kind: BotScreen
metadata:
  name: researcher
---
# Reads what the screen's browser downloads.
apiVersion: botscreen.dev/v1alpha1
kind: PackageServer
metadata:
  name: files
spec:
  screenRef: {name: researcher}
  registry: npm
  package: "@modelcontextprotocol/server-filesystem"
  args: [/workspace]
  workspace: ReadOnly
---
# Drives the screen's own browser.
apiVersion: botscreen.dev/v1alpha1
kind: PackageServer
metadata:
  name: browser
spec:
  screenRef: {name: researcher}
  registry: npm
  package: "@playwright/mcp@latest"
  env:
    - name: PLAYWRIGHT_MCP_CDP_ENDPOINT
      valueFrom:
        secretKeyRef: {name: researcher-bot, key: BOTSCREEN_CDP_URL}
