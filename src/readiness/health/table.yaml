# The built-in health rules. Each is written from its project's API, and the manual lists them all.
#
# `failed` ends a deploy at once, so it is only for what the controller will not try again. Whatever else is not
# `current` is waited for. `status` is an empty map until the controller has written one.

# Kinds that are only configuration. Most such kinds have no status subresource, and need no entry.
- group: monitoring.coreos.com
  kinds: [AlertmanagerConfig, PodMonitor, Probe, PrometheusRule, ScrapeConfig, ServiceMonitor]
  current: &always 'true'
- group: networking.istio.io
  kinds: [DestinationRule, EnvoyFilter, Gateway, ProxyConfig, ServiceEntry, Sidecar, VirtualService, WorkloadGroup]
  current: *always
- group: security.istio.io
  kinds: [AuthorizationPolicy, PeerAuthentication, RequestAuthentication]
  current: *always
- group: telemetry.istio.io
  kinds: [Telemetry]
  current: *always
- group: cilium.io
  kinds: [CiliumClusterwideNetworkPolicy, CiliumNetworkPolicy]
  current: *always
- group: keda.sh
  kinds: [ClusterTriggerAuthentication, TriggerAuthentication]
  current: *always
- group: apiextensions.crossplane.io
  kinds: [Composition, EnvironmentConfig]
  current: *always
- group: '*.crossplane.io'
  kinds: [ClusterProviderConfig, ProviderConfig]
  current: *always
- group: '*.upbound.io'
  kinds: [ClusterProviderConfig, ProviderConfig]
  current: *always
- group: snapshot.storage.k8s.io
  kinds: [VolumeSnapshotClass]
  current: *always
- group: opentelemetry.io
  kinds: [Instrumentation]
  current: *always
- group: autoscaling.k8s.io
  kinds: [VerticalPodAutoscaler]
  current: *always

# Kinds whose Ready condition says it all. They are here so that a slow controller is waited for.
- group: cert-manager.io
  kinds: [ClusterIssuer, Issuer]
  current: &ready status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
- group: external-secrets.io
  kinds: [ClusterSecretStore, ExternalSecret, PushSecret, SecretStore]
  current: *ready
- group: kafka.strimzi.io
  kinds: [Kafka, KafkaTopic, KafkaUser]
  current: *ready
- group: karpenter.sh
  kinds: [NodeClaim, NodePool]
  current: *ready
- group: karpenter.k8s.aws
  kinds: [EC2NodeClass]
  current: *ready
- group: kyverno.io
  kinds: [ClusterPolicy, Policy]
  current: *ready
- group: operator.knative.dev
  kinds: [KnativeEventing, KnativeServing]
  current: *ready
- group: serving.knative.dev
  kinds: [Service]
  current: *ready
- group: rabbitmq.com
  kinds: [Binding, Exchange, Permission, Policy, Queue, Shovel, User, Vhost]
  current: *ready

# Argo
- group: argoproj.io
  kinds: [Rollout]
  # With a workloadRef, the controller copies that Deployment's generation into an annotation when it sees a change.
  inProgress: >-
    has(status.workloadObservedGeneration) && string(status.workloadObservedGeneration) !=
    metadata.?annotations[?'rollout.argoproj.io/workload-generation'].orValue(string(status.workloadObservedGeneration))
  failed: >-
    status.?phase.orValue('') == 'Degraded' || status.?conditions.orValue([]).exists(c,
    c.type == 'InvalidSpec' && c.status == 'True' ||
    c.type == 'Progressing' && c.?reason.orValue('') in ['ProgressDeadlineExceeded', 'RolloutAborted'])
  # Before version 1.0 there was no phase.
  current: >-
    has(status.phase) ? status.phase == 'Healthy' :
    status.updatedReplicas == spec.replicas && status.replicas == spec.replicas &&
    status.availableReplicas == spec.replicas && status.conditions.all(c,
    c.type == 'InvalidSpec' ? c.status != 'True' : !(c.type in ['Available', 'Progressing']) || c.status == 'True')
- group: argoproj.io
  kinds: [AnalysisRun, Experiment]
  failed: status.phase in ['Error', 'Failed', 'Inconclusive']
  current: status.phase == 'Successful'
- group: argoproj.io
  kinds: [ApplicationSet]
  current: >-
    status.conditions.exists(c, c.type == 'ResourcesUpToDate' && c.status == 'True') &&
    !status.conditions.exists(c, c.type in ['ErrorOccurred', 'RolloutProgressing'] && c.status == 'True')
- group: argoproj.io
  kinds: [CronWorkflow]
  current: "!status.?conditions.orValue([]).exists(c, c.type in ['SpecError', 'SubmissionError'] && c.status == 'True')"
- group: argoproj.io
  kinds: [EventBus]
  current: "['Configured', 'Deployed'].all(t, status.conditions.exists(c, c.type == t && c.status == 'True'))"

# cert-manager: the old certificate stays Ready while a new one is being issued.
- group: cert-manager.io
  kinds: [Certificate]
  inProgress: status.conditions.exists(c, c.type == 'Issuing' && c.status == 'True')
  current: *ready

# CloudNativePG
- group: postgresql.cnpg.io
  kinds: [Cluster]
  inProgress: status.phase != 'Cluster in healthy state'
  current: *ready

# Cluster API
- group: cluster.x-k8s.io
  kinds: [Cluster, Machine, MachinePool]
  inProgress: "!(status.phase in ['Failed', 'Provisioned', 'Running'])"
  failed: status.phase == 'Failed'
  # The first API calls the summary Ready, and the later one Available.
  current: >-
    status.phase != 'Failed' && status.conditions.exists(c, c.type in ['Available', 'Ready']) &&
    status.conditions.all(c, !(c.type in ['Available', 'Ready']) || c.status == 'True')
- group: cluster.x-k8s.io
  kinds: [MachineDeployment]
  failed: status.phase == 'Failed'
  current: >-
    status.phase == 'Running' && status.?readyReplicas.orValue(0) == spec.replicas &&
    status.?upToDateReplicas.or(status.?updatedReplicas).orValue(0) == spec.replicas
- group: cluster.x-k8s.io
  kinds: [MachineHealthCheck]
  current: has(status.conditions) && status.?currentHealthy.orValue(0) == status.?expectedMachines.orValue(0)
- group: addons.cluster.x-k8s.io
  kinds: [ClusterResourceSet]
  # It has no condition while no cluster matches.
  current: >-
    has(status.observedGeneration) &&
    status.?conditions.orValue([]).all(c, c.type != 'ResourcesApplied' || c.status == 'True')

# Crossplane's packages. Its managed resources have Ready and Synced, which the generic rule knows.
- group: pkg.crossplane.io
  kinds: [Configuration, Function, Provider]
  current: "['Healthy', 'Installed'].all(t, status.conditions.exists(c, c.type == t && c.status == 'True'))"
- group: pkg.crossplane.io
  kinds: [ConfigurationRevision, FunctionRevision, ProviderRevision]
  current: status.conditions.exists(c, c.type.endsWith('Healthy')) && status.conditions.all(c, !c.type.endsWith('Healthy') || c.status == 'True')
- group: apiextensions.crossplane.io
  kinds: [CompositeResourceDefinition]
  current: status.conditions.exists(c, c.type == 'Established' && c.status == 'True')

# Elastic. One node has nowhere to put replicas, so yellow is as good as it gets.
- group: elasticsearch.k8s.elastic.co
  kinds: [Elasticsearch]
  failed: status.phase == 'Invalid'
  current: >-
    status.phase == 'Ready' && status.availableNodes >= spec.nodeSets.map(s, s.count).sum() &&
    (status.health == 'green' || status.health == 'yellow' && status.availableNodes == 1)
- group: '*.k8s.elastic.co'
  kinds: [Agent, ApmServer, Beat, Kibana, Logstash]
  current: status.health == 'green'

# External Secrets. Older versions add a condition for each state that they have been in.
- group: external-secrets.io
  kinds: [ClusterExternalSecret]
  inProgress: size(status.?failedNamespaces.orValue([])) > 0
  current: *ready

# Flagger: a changed Canary is only set up. Its analysis starts when the workload changes.
- group: flagger.app
  kinds: [Canary]
  current: status.phase in ['Initialized', 'Succeeded']

# Flux
- group: '*.toolkit.fluxcd.io'
  kinds:
    [Bucket, GitRepository, HelmChart, HelmRelease, ImagePolicy, ImageRepository, ImageUpdateAutomation, Kustomization,
     OCIRepository, Receiver]
  failed: &stalled status.?conditions.orValue([]).exists(c, c.type == 'Stalled' && c.status == 'True')
  current: >-
    status.conditions.exists(c, c.type == 'Ready' && c.status == 'True') &&
    !status.conditions.exists(c, c.type in ['Reconciling', 'Stalled'] && c.status == 'True')
- group: source.toolkit.fluxcd.io
  kinds: [HelmRepository]
  failed: *stalled
  # One of type oci is never reconciled.
  current: spec.?type.orValue('') == 'oci' || status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')

# Gateway API. Each controller reports for its own parents, and may leave an entry for a parent that was removed.
- group: gateway.networking.k8s.io
  kinds: [GatewayClass]
  current: >-
    status.conditions.exists(c, c.type == 'Accepted' && c.status == 'True' &&
    (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0)))
- group: gateway.networking.k8s.io
  kinds: [Gateway]
  current: >-
    status.conditions.exists(c, c.type in ['Programmed', 'Ready'] &&
    (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0))) &&
    status.conditions.all(c, !(c.type in ['Accepted', 'Programmed', 'Ready', 'ResolvedRefs']) || c.status == 'True') &&
    status.?listeners.orValue([]).all(l,
    l.conditions.all(c, !(c.type in ['Accepted', 'Programmed', 'ResolvedRefs']) || c.status == 'True'))
- group: gateway.networking.k8s.io
  kinds: [GRPCRoute, HTTPRoute, TCPRoute, TLSRoute, UDPRoute]
  inProgress: >-
    status.?parents.orValue([]).exists(p, p.conditions.exists(c,
    c.type in ['Accepted', 'Programmed', 'ResolvedRefs'] && c.status != 'True' &&
    (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0))))
  current: >-
    status.?parents.orValue([]).map(p, p.conditions.exists(c, c.type == 'Accepted' &&
    (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0))) ? 1 : 0).sum() >=
    size(spec.?parentRefs.orValue([]))
- group: gateway.networking.k8s.io
  kinds: [BackendTLSPolicy]
  current: >-
    size(status.ancestors) > 0 && status.ancestors.all(a, a.conditions.exists(c, c.type == 'Accepted') &&
    a.conditions.all(c, !(c.type in ['Accepted', 'ResolvedRefs']) || c.status == 'True' &&
    (!has(c.observedGeneration) || c.observedGeneration >= metadata.?generation.orValue(0))))

# Grafana Operator. Each resource has one condition named for its kind, such as DashboardSynchronized.
- group: grafana.integreatly.org
  kinds: [Grafana]
  current: status.stage == 'complete' && status.stageStatus == 'success'
- group: grafana.integreatly.org
  kinds: [GrafanaDashboard, GrafanaDatasource, GrafanaFolder]
  inProgress: status.?NoMatchingInstances.orValue(false)
  # Older versions have no conditions, and set the hash once it is sent.
  current: >-
    has(status.conditions) ? status.conditions.exists(c, c.type.endsWith('Synchronized') && c.status == 'True') :
    status.hash != '' && status.?lastMessage.orValue('') == ''

# Istio
- group: install.istio.io
  kinds: [IstioOperator]
  current: status.status == 'HEALTHY'

# KEDA falls back to a fixed number of replicas when it cannot read a trigger.
- group: keda.sh
  kinds: [ScaledJob, ScaledObject]
  inProgress: status.conditions.exists(c, c.type == 'Fallback' && c.status == 'True')
  current: *ready

# Keycloak
- group: k8s.keycloak.org
  kinds: [Keycloak]
  inProgress: status.conditions.exists(c, c.type in ['HasErrors', 'RollingUpdate'] && string(c.status).lowerAscii() == 'true')
  current: status.conditions.exists(c, c.type == 'Ready' && string(c.status).lowerAscii() == 'true')

# KServe keeps serving the old model when a new one does not load.
- group: serving.kserve.io
  kinds: [InferenceService]
  inProgress: status.?modelStatus.?transitionStatus.orValue('UpToDate') != 'UpToDate'
  current: status.conditions.exists(c, c.type in ['Ready', 'Stopped'] && c.status == 'True')

# KubeVirt
- group: kubevirt.io
  kinds: [VirtualMachine]
  current: >-
    status.?ready.orValue(false) || status.printableStatus == 'Stopped' &&
    (!spec.?running.orValue(true) || spec.?runStrategy.orValue('') in ['Halted', 'Manual'])
- group: kubevirt.io
  kinds: [VirtualMachineInstance]
  failed: status.phase == 'Failed'
  current: status.phase == 'Succeeded' || status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
- group: cdi.kubevirt.io
  kinds: [DataVolume]
  failed: status.phase == 'Failed'
  current: status.phase in ['PendingPopulation', 'Succeeded', 'WaitForFirstConsumer']

# OpenShift, and the Operator Lifecycle Manager
- group: apps.openshift.io
  kinds: [DeploymentConfig]
  failed: status.conditions.exists(c, c.type == 'Progressing' && c.?reason.orValue('') == 'ProgressDeadlineExceeded')
  current: >-
    status.?availableReplicas.orValue(0) >= spec.replicas && status.conditions.exists(c,
    c.type == 'Progressing' && c.?reason.orValue('') == 'NewReplicationControllerAvailable')
- group: route.openshift.io
  kinds: [Route]
  current: size(status.ingress) > 0 && status.ingress.all(i, i.conditions.exists(c, c.type == 'Admitted' && c.status == 'True'))
- group: operator.openshift.io
  kinds: [IngressController]
  inProgress: >-
    status.conditions.exists(c, c.type in ['Degraded', 'Progressing'] && c.status == 'True' ||
    c.type == 'DeploymentReplicasAllAvailable' && c.status != 'True')
  current: status.conditions.exists(c, c.type == 'Available' && c.status == 'True')
- group: operators.coreos.com
  kinds: [Subscription]
  inProgress: >-
    status.?conditions.orValue([]).exists(c, c.status == 'True' &&
    c.type in ['BundleUnpackFailed', 'CatalogSourcesUnhealthy', 'InstallPlanFailed', 'ResolutionFailed'])
  # With manual approval, a later version may wait for ever beside the one that runs.
  current: >-
    status.installedCSV != '' && (status.state == 'AtLatestKnown' ||
    spec.?installPlanApproval.orValue('') == 'Manual' && status.state != 'UpgradeFailed')

# OpenTelemetry writes its ready pods as text, such as 2/3. A sidecar has none of its own.
- group: opentelemetry.io
  kinds: [OpenTelemetryCollector]
  current: >-
    spec.?mode.orValue('') == 'sidecar' ? has(status.version) :
    status.scale.statusReplicas.split('/')[0] == status.scale.statusReplicas.split('/')[1] &&
    (status.scale.statusReplicas != '0/0' || spec.?replicas.orValue(0) == 0 || spec.?mode.orValue('') == 'daemonset')

# Prometheus Operator
- group: monitoring.coreos.com
  kinds: [Alertmanager, Prometheus, PrometheusAgent, ThanosRuler]
  inProgress: status.conditions.exists(c, c.type == 'Reconciled' && c.status != 'True')
  current: status.conditions.exists(c, c.type == 'Available' && c.status == 'True')

# RabbitMQ
- group: rabbitmq.com
  kinds: [RabbitmqCluster]
  current: >-
    ['AllReplicasReady', 'ClusterAvailable', 'ReconcileSuccess'].all(t,
    status.conditions.exists(c, c.type == t && c.status == 'True'))

# Rook
- group: ceph.rook.io
  kinds: [CephCluster]
  current: status.ceph.health == 'HEALTH_OK' && status.?phase.orValue('Ready') in ['Connected', 'Ready']
- group: ceph.rook.io
  kinds: [CephBlockPool, CephFilesystem, CephObjectStore]
  current: status.phase in ['Connected', 'Ready']

# Sealed Secrets
- group: bitnami.com
  kinds: [SealedSecret]
  current: status.conditions.exists(c, c.type == 'Synced' && c.status == 'True')

# Volume snapshots
- group: snapshot.storage.k8s.io
  kinds: [VolumeSnapshot, VolumeSnapshotContent]
  current: status.readyToUse
