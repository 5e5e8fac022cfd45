import json
import re
import shutil

import httpx
import pytest
import yaml

from tests.environments import run
from tests.running import ROOT, eventually
from tests.system.programs import free_port, started

pytestmark = pytest.mark.system

# Stands in for the Prometheus Operator's definition, and does not check the fields.
SERVICE_MONITORS = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servicemonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {plural: servicemonitors, kind: ServiceMonitor}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
"""


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    store, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port = free_port()
    run("openssl", "genrsa", "-out", folder / "key", "2048")
    (folder / "tokens").write_text("token,admin,1,system:masters\n")
    etcd = [
        *("etcd", "--data-dir", folder / "etcd", "--initial-cluster", f"default={peers}"),
        *("--listen-client-urls", store, "--advertise-client-urls", store),
        *("--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers),
    ]
    api_server = [
        *("kube-apiserver", "--etcd-servers", store, "--cert-dir", folder),
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port", port),
        *("--endpoint-reconciler-type=none", "--token-auth-file", folder / "tokens"),
        *("--service-account-key-file", folder / "key", "--service-account-issuer=test"),
        *("--service-account-signing-key-file", folder / "key"),
    ]
    url = f"https://127.0.0.1:{port}"
    client = ("kubectl", "--server", url, "--token=token", "--insecure-skip-tls-verify")
    client += ("--kubeconfig=/dev/null", "--cache-dir", folder / "cache", "--warnings-as-errors")
    with started(folder / "etcd.log", *etcd), started(folder / "api.log", *api_server):
        headers = {"authorization": "Bearer token"}
        eventually(
            lambda: httpx.get(f"{url}/readyz", headers=headers, verify=False).is_success, 120
        )
        run(*client, "apply", "-f", "-", input=SERVICE_MONITORS)
        run(*client, "wait", "--for=condition=established", "crd", "--all")
        yield lambda *arguments, **options: run(*client, *arguments, **options)


@pytest.mark.parametrize("overlay", ["base", "gpu", "monitoring", "following"])
def test_a_real_api_server_accepts_the_manifests_under_the_restricted_policy(kubectl, overlay):
    manifests = run("kustomize", "build", ROOT / "deploy/kubernetes" / overlay)
    kubectl("create", "namespace", overlay)
    kubectl("label", "namespace", overlay, "pod-security.kubernetes.io/warn=restricted")
    kubectl("apply", "-n", overlay, "--validate=strict", "-f", "-", input=manifests)

    kinds = {document["kind"] for document in yaml.safe_load_all(manifests)}
    assert kinds >= {"Deployment", "Service", "HorizontalPodAutoscaler", "PodDisruptionBudget"}
    deployment = json.loads(kubectl("get", "-n", overlay, "deployment/hdenet", "-o", "json"))
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    assert ("nvidia.com/gpu" in container["resources"]["limits"]) == (overlay == "gpu")
    needs_a_spare_pod = deployment["spec"]["strategy"]["rollingUpdate"]["maxSurge"] > 0
    assert needs_a_spare_pod == (overlay != "gpu")
    assert container["image"].endswith("-cuda") == (overlay == "gpu")
    (default,) = (entry for entry in container["env"] if entry["name"] == "HDENET_DEFAULT_MODEL")
    assert default["valueFrom"] == {"configMapKeyRef": {"name": "hdenet", "key": "default-model"}}


def test_the_service_monitor_gives_the_rules_their_job_even_under_a_name_prefix(tmp_path):
    shutil.copytree(ROOT / "deploy/kubernetes", tmp_path / "shipped")
    overlay = {"resources": ["shipped/monitoring"], "namePrefix": "risk-"}
    (tmp_path / "kustomization.yaml").write_text(yaml.safe_dump(overlay))
    built = {part["kind"]: part for part in yaml.safe_load_all(run("kustomize", "build", tmp_path))}
    monitor, labels = built["ServiceMonitor"]["spec"], built["Service"]["metadata"]["labels"]
    assert monitor["selector"]["matchLabels"].items() <= labels.items()
    rules = (ROOT / "deploy/prometheus/rules.yml").read_text()
    assert set(re.findall(r'job="(.*?)"', rules)) == {labels[monitor["jobLabel"]]}
