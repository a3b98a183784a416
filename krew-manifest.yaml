# A template. scripts/package fills in each ${NAME}, keeps the platforms that it built, and writes ceremony.yaml.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: ceremony
spec:
  version: v${VERSION}
  shortDescription: Apply a reviewed plan and keep a receipt
  description: |
    Locks manifests, plans against the live cluster, applies exactly the
    reviewed plan through a digest-pinned kubectl, proves the rollout, and
    leaves a receipt that can be audited offline. It needs no server
    component and no CRD, and carries releases across an air gap.
  caveats: |
    Pin your cluster and your kubectl before the first deploy:
      kubectl ceremony init
    For Tab completion:
      kubectl ceremony completion install
  platforms:
  - selector:
      matchLabels: {os: linux, arch: amd64}
    uri: "${BASE_URL}/kubectl-ceremony_${VERSION}_linux_amd64.tar.gz"
    sha256: "${SHA256}"
    bin: kubectl-ceremony
  - selector:
      matchLabels: {os: linux, arch: arm64}
    uri: "${BASE_URL}/kubectl-ceremony_${VERSION}_linux_arm64.tar.gz"
    sha256: "${SHA256}"
    bin: kubectl-ceremony
  - selector:
      matchLabels: {os: darwin, arch: amd64}
    uri: "${BASE_URL}/kubectl-ceremony_${VERSION}_darwin_amd64.tar.gz"
    sha256: "${SHA256}"
    bin: kubectl-ceremony
  - selector:
      matchLabels: {os: darwin, arch: arm64}
    uri: "${BASE_URL}/kubectl-ceremony_${VERSION}_darwin_arm64.tar.gz"
    sha256: "${SHA256}"
    bin: kubectl-ceremony
