"""The deployment files against published schemas, Ray's own readers, and the command line."""

import json
import re
import shlex
import tomllib
from importlib.resources import files

import jsonschema
import kubernetes_validate
import pytest
import typer
import yaml
from packaging.version import Version
from ray.autoscaler._private.kuberay.autoscaling_config import (
    _derive_autoscaling_config_from_ray_cr,
)

from jobs.app import app
from jobs.options import as_config_keys
from pipelines.config.jobs import FuseConfig
from pipelines.training.config import TrainConfig, TuneConfig
from support.lowest import lower_bounds
from support.servers import CHECKOUT

INFRA = CHECKOUT / "infra"
KUBERNETES = "1.33"


def load(name):
    return yaml.safe_load((INFRA / name).read_text())


CLUSTER, NIGHTLY = load("kubernetes/cluster.yaml"), load("kubernetes/nightly.yaml")
GROUPS = [CLUSTER["spec"]["headGroupSpec"], *CLUSTER["spec"]["workerGroupSpecs"]]


def test_the_schedule_and_the_pods_meet_the_strict_kubernetes_schemas():
    pods = [{"apiVersion": "v1", "kind": "Pod"} | group["template"] for group in GROUPS]

    for resource in (NIGHTLY, *pods):
        assert kubernetes_validate.validate(resource, KUBERNETES, strict=True) == KUBERNETES
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(pods[0] | {"speck": {}}, KUBERNETES, strict=True)


def test_the_autoscaler_reads_a_head_without_work_and_two_groups_that_start_from_none():
    placed = CLUSTER | {"metadata": CLUSTER["metadata"] | {"namespace": "default"}}

    kinds = _derive_autoscaling_config_from_ray_cr(placed)["available_node_types"]

    head, cpu, gpu = (kind["resources"] for kind in kinds.values())
    assert (head["CPU"], "GPU" in cpu, gpu["GPU"]) == (0, False, 1)
    assert [kind["min_workers"] for kind in kinds.values()] == [0, 0, 0]
    assert gpu["CPU"] >= 4  # Four workers of aaf share a GPU, and each takes a CPU.


def test_every_pod_gets_its_keys_from_the_secret_and_runs_the_pinned_ray():
    for group in GROUPS:
        [container] = group["template"]["spec"]["containers"]
        assert container["envFrom"] == [{"secretRef": {"name": "nightfuse-storage"}}]
    pins = (CHECKOUT / "constraints.txt").read_text().splitlines()
    assert f"ray=={CLUSTER['spec']['rayVersion']}" in pins


def test_the_schedule_reaches_the_cluster_and_ends_before_its_next_night():
    job, name = NIGHTLY["spec"]["jobTemplate"]["spec"], CLUSTER["metadata"]["name"]
    [container] = job["template"]["spec"]["containers"]
    variables = {variable["name"]: variable for variable in container["env"]}

    assert variables["RAY_API_SERVER_ADDRESS"]["value"] == f"http://{name}-head-svc:8265"
    assert variables["RAY_AUTH_TOKEN"]["valueFrom"]["secretKeyRef"]["name"] == name
    assert NIGHTLY["spec"]["concurrencyPolicy"] == "Forbid"
    assert job["activeDeadlineSeconds"] < 24 * 3600


@pytest.mark.parametrize(
    ("name", "kind", "file"),
    [
        ("fuse", FuseConfig, str(INFRA / "kubernetes/nightfuse.toml")),
        ("train", TrainConfig, None),
        ("tune", TuneConfig, None),
    ],
    ids=["fuse", "train", "tune"],
)
def test_each_job_has_valid_options_and_waits_for_machines_to_boot(name, kind, file):
    job = load(f"kubernetes/{name}.yaml")["spec"]
    program, command, *words = shlex.split(job["entrypoint"])

    flags = typer.main.get_command(app).commands[command].make_context(command, words).params
    config = kind.load(file, as_config_keys(kind, flags))

    assert (program, command) == ("nightfuse", name)
    assert config.wait >= 600
    assert job["clusterSelector"] == {"ray.io/cluster": CLUSTER["metadata"]["name"]}


def test_the_launcher_file_meets_ray_s_schema():
    schema = json.loads((files("ray.autoscaler") / "ray-schema.json").read_text())
    cluster = load("ray-cluster.yaml")

    jsonschema.validate(cluster, schema)

    kinds = cluster["available_node_types"]
    assert kinds[cluster["head_node_type"]]["resources"] == {"CPU": 0}
    assert len({kind["node_config"]["ImageId"] for kind in kinds.values()}) == 1
    assert sum(kind.get("max_workers", 0) for kind in kinds.values()) == cluster["max_workers"]


def test_the_image_gets_all_that_the_wheel_needs_and_has_every_tag_in_use():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    setuptools = project["tool"]["setuptools"]
    needed = {"pyproject.toml", "constraints.txt", project["project"]["readme"]}
    needed |= {f"{module}.py" for module in setuptools["py-modules"]}
    needed |= {pattern.rstrip("*") for pattern in setuptools["packages"]["find"]["include"]}
    tags = {
        tag
        for file in INFRA.rglob("*.yaml")
        for tag in re.findall(r"image: nightfuse-(\w+)", file.read_text())
    }

    sent = re.findall(r"^!(.+)", (INFRA / "Dockerfile.dockerignore").read_text(), re.M)
    assert set(sent) == needed
    assert tags == {"cpu", "gpu"}
    assert tags < set(re.findall(r"^FROM .* AS (\w+)", (INFRA / "Dockerfile").read_text(), re.M))


def test_all_images_take_their_tag_from_one_commit():
    images = load("kubernetes/kustomization.yaml")["images"]
    pods = [NIGHTLY["spec"]["jobTemplate"]["spec"], *GROUPS]
    used = {each["image"] for pod in pods for each in pod["template"]["spec"]["containers"]}
    launched = re.findall(r"image: (\S+)", (INFRA / "ray-cluster.yaml").read_text())

    assert used == {image["name"] for image in images}
    assert set(launched) == {f"{image['name']}:{image['newTag']}" for image in images}
    assert len({image["newTag"] for image in images}) == 1


def test_the_gpu_image_asks_for_the_gpus_and_finds_their_driver():
    stage = (INFRA / "Dockerfile").read_text().partition(" AS gpu")[2].partition("FROM ")[0]
    variables = dict(re.findall(r"\b([A-Z_]+)=(\S+)", stage))

    assert variables["NVIDIA_VISIBLE_DEVICES"] == "all"
    assert {"compute", "utility"} <= set(variables["NVIDIA_DRIVER_CAPABILITIES"].split(","))
    assert "/usr/local/nvidia/lib64" in variables["LD_LIBRARY_PATH"].split(":")


def test_each_library_has_a_lower_bound_that_its_tested_version_meets():
    lines = (CHECKOUT / "constraints.txt").read_text().lower().splitlines()
    pins = dict(line.replace("_", "-").split("==") for line in lines if "==" in line)

    for name, bound in lower_bounds().items():
        assert Version(pins[name.lower()]) >= Version(bound)
