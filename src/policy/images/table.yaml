# The fields of custom resources that hold an image. In a path, * stands for any key or item.
# A pod spec inside a resource needs no entry, since it is known by its shape.
- group: acid.zalan.do
  kinds: [postgresql]
  paths: [/spec/dockerImage, /spec/sidecars/*/image, /spec/connectionPooler/dockerImage]
- group: acid.zalan.do
  kinds: [OperatorConfiguration]
  paths:
  - /configuration/docker_image
  - /configuration/connection_pooler/connection_pooler_image
  - /configuration/logical_backup/logical_backup_docker_image
- group: argoproj.io
  kinds: [Workflow, WorkflowTemplate, ClusterWorkflowTemplate]
  paths: [/spec/templates/*/container/image, /spec/templates/*/script/image, /spec/templates/*/sidecars/*/image]
- group: argoproj.io
  kinds: [CronWorkflow]
  paths:
  - /spec/workflowSpec/templates/*/container/image
  - /spec/workflowSpec/templates/*/script/image
  - /spec/workflowSpec/templates/*/sidecars/*/image
- group: ceph.rook.io
  kinds: [CephCluster]
  paths: [/spec/cephVersion/image]
- group: flink.apache.org
  kinds: [FlinkDeployment]
  paths: [/spec/image]
- group: gateway.envoyproxy.io
  kinds: [EnvoyProxy]
  paths: [/spec/provider/kubernetes/*/container/image]
- group: jaegertracing.io
  kinds: [Jaeger]
  paths: [/spec/*/image]
- group: '*.k8s.elastic.co'
  kinds: [Agent, ApmServer, Beat, ElasticMapsServer, Elasticsearch, EnterpriseSearch, Kibana, Logstash]
  paths: [/spec/image]
- group: k8s.keycloak.org
  kinds: [Keycloak]
  paths: [/spec/image]
- group: k8s.mariadb.com
  kinds: [MariaDB, MaxScale]
  paths: [/spec/image, /spec/metrics/exporter/image, /spec/galera/*/image]
- group: kafka.strimzi.io
  kinds: [Kafka]
  paths: [/spec/*/image, /spec/entityOperator/*/image]
- group: kafka.strimzi.io
  kinds: [KafkaBridge, KafkaConnect, KafkaMirrorMaker2]
  paths: [/spec/image]
- group: kubevirt.io
  kinds: [VirtualMachine]
  paths: [/spec/template/spec/volumes/*/containerDisk/image]
- group: minio.min.io
  kinds: [Tenant]
  paths: [/spec/image, /spec/kes/image]
- group: monitoring.coreos.com
  kinds: [Alertmanager, Prometheus, PrometheusAgent, ThanosRuler]
  paths: [/spec/image, /spec/thanos/image]
- group: opentelemetry.io
  kinds: [Instrumentation, OpenTelemetryCollector]
  paths: [/spec/image, /spec/*/image]
- group: '*.percona.com'
  kinds: [PerconaServerMongoDB, PerconaXtraDBCluster]
  paths: [/spec/image, /spec/*/image]
- group: pkg.crossplane.io
  kinds: [Configuration, Function, Provider]
  paths: [/spec/package]
- group: postgres-operator.crunchydata.com
  kinds: [PostgresCluster]
  paths:
  - /spec/image
  - /spec/backups/pgbackrest/image
  - /spec/proxy/pgBouncer/image
  - /spec/monitoring/pgmonitor/exporter/image
- group: postgresql.cnpg.io
  kinds: [Cluster, ClusterImageCatalog, ImageCatalog]
  paths: [/spec/imageName, /spec/images/*/image]
- group: rabbitmq.com
  kinds: [RabbitmqCluster]
  paths: [/spec/image]
- group: redis.redis.opstreelabs.in
  kinds: [Redis, RedisCluster, RedisReplication, RedisSentinel]
  paths: [/spec/kubernetesConfig/image, /spec/redisExporter/image]
- group: sparkoperator.k8s.io
  kinds: [SparkApplication]
  paths: [/spec/image, /spec/driver/image, /spec/executor/image]
- group: tekton.dev
  kinds: [StepAction, Task]
  paths: [/spec/image, /spec/steps/*/image, /spec/sidecars/*/image, /spec/stepTemplate/image]
