apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: on-demand}
provisioner: example.com/disks
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: scratch}
spec: {storageClassName: on-demand, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
