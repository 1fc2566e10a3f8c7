# The desktop runs on the host that the bot's terminal logs in to, as the same user. It needs:
#   kubectl create secret generic ssh-login --from-file=ssh-privatekey=./id_ed25519
apiVersion: botscreen.dev/v1alpha1
kind: BotScreen
metadata:
  name: on-host
spec:
  terminal:
    backend: ssh
    ssh:
      host: build.example.com
      user: agent
      secretName: ssh-login
      # Replace this with the host's /etc/ssh/ssh_host_ed25519_key.pub.
      hostKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIEUN2ExrrwjKkFb+7Lxi9Avf8Nlb7EuS3X5t1+Vs+Qtn
      disconnectTimeout: 30m
