# The desktop runs in the bot's Apptainer instance, on a host that is reached by SSH. It needs:
#   kubectl create secret generic ssh-login --from-file=ssh-privatekey=./id_ed25519
apiVersion: botscreen.dev/v1alpha1
kind: BotScreen
metadata:
  name: in-instance
spec:
  terminal:
    backend: singularity
    singularity:
      host: compute.example.com
      user: agent
      secretName: ssh-login
      # Replace this with the host's /etc/ssh/ssh_host_ed25519_key.pub.
      hostKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIEUN2ExrrwjKkFb+7Lxi9Avf8Nlb7EuS3X5t1+Vs+Qtn
      # Or `image: /home/agent/sandbox.sif`, for an instance that the relay starts itself.
      instance: agent
