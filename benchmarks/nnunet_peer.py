"""nnU-Net v2's side of nnunet.py, which runs this in the environment that has `nnunetv2`.

python nnunet_peer.py TRAINING_FOLDER TEST_SCANS OUTPUT_FOLDER MINUTES MEMORY_GB

The plan, preprocessing, network, loss, augmentation, optimiser and prediction are nnU-Net's own.
Only the loop differs: the learning rate decays over the minutes instead of over 1000 epochs, and
no time goes on validation batches. The minutes are CPU time on each thread, so a busy machine costs
it no steps, and a stopped run goes on. Prediction leaves out mirroring, which is 8 times as slow.
"""

import json
import os
import shutil
import sys
import time
from collections import Counter
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

DATASET, CONFIGURATION = "Dataset001_Hearts", "3d_fullres"


@contextmanager
def timed(record, stage):
    wall, cpu = time.monotonic(), sum(os.times()[:4])
    yield
    record[stage] = {"wall_s": time.monotonic() - wall, "cpu_s": sum(os.times()[:4]) - cpu}


def prepare(training, memory_gb):
    from nnunetv2.experiment_planning import plan_and_preprocess_api as api

    raw = Path(os.environ["nnUNet_raw"], DATASET)  # noqa: SIM112
    shutil.copytree(training, raw, dirs_exist_ok=True)
    api.extract_fingerprint_dataset(1, num_processes=1, check_dataset_integrity=True, verbose=False)
    plans, name = api.plan_experiment_dataset(1, gpu_memory_target_in_gb=memory_gb)
    api.preprocess_dataset(1, name, [CONFIGURATION], [1])
    return plans


def start(plans, description):
    import torch
    from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

    os.environ["nnUNet_n_proc_DA"] = "0"  # noqa: SIM112  # Augment in this process.
    plans = plans | {"continue_training": False}
    trainer = nnUNetTrainer(plans, CONFIGURATION, "all", description, torch.device("cpu"))
    trainer.on_train_start()
    return trainer


def train(trainer, seconds, checkpoint):
    import torch

    parts = trainer.network, trainer.optimizer
    spent, seconds = Counter(steps=0, wall_s=0, cpu_s=0), seconds * torch.get_num_threads()
    if checkpoint.exists():
        before, *states = torch.load(checkpoint)
        spent.update(before)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    trainer.network.train()
    while spent["cpu_s"] < seconds:
        trainer.lr_scheduler.step(spent["cpu_s"] / seconds * trainer.num_epochs)
        with timed(times := {}, "step"):
            loss = trainer.train_step(next(trainer.dataloader_train))["loss"]
        spent.update(times["step"], steps=1)
        torch.save([dict(spent), *(part.state_dict() for part in parts)], f"{checkpoint}.new")
        Path(f"{checkpoint}.new").replace(checkpoint)
        print(f"step {spent['steps']}, {spent['cpu_s']:.0f} CPU s: loss {loss:.3f}", flush=True)
    return spent


def predict(trainer, scans, folder):
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

    trainer.set_deep_supervision_enabled(False)
    folder.mkdir(exist_ok=True)
    predictor = nnUNetPredictor(
        use_mirroring=False, perform_everything_on_device=False, device=trainer.device
    )
    predictor.manual_initialization(
        trainer.network,
        trainer.plans_manager,
        trainer.configuration_manager,
        [trainer.network.state_dict()],
        trainer.dataset_json,
        type(trainer).__name__,
        trainer.inference_allowed_mirroring_axes,
    )
    predictor.predict_from_files_sequential(str(scans), str(folder))


if __name__ == "__main__":
    training, scans, output = map(Path, sys.argv[1:4])
    for kind in ("raw", "preprocessed", "results"):
        os.environ[f"nnUNet_{kind}"] = str(output / kind)
    record = {"name": f"nnU-Net {version('nnunetv2')}"}
    with timed(record, "preparation"):
        plans = prepare(training, float(sys.argv[5]))
        trainer = start(plans, json.loads((training / "dataset.json").read_text()))
    record["training"] = train(trainer, 60 * float(sys.argv[4]), output / "checkpoint.pt")
    record["steps"] = record["training"].pop("steps")
    with timed(record, "prediction"):
        predict(trainer, scans, output / "predicted")
    record["patch"] = trainer.configuration_manager.patch_size
    record["batch"] = trainer.batch_size
    record["parameters"] = sum(weights.numel() for weights in trainer.network.parameters())
    (output / "record.json").write_text(json.dumps(record, indent=2))
