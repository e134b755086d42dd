"""The modules, data modules and callbacks in a Trainer that the user builds."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import random_bracket
from lightning.pytorch import LightningModule, Trainer

from lightning_hdr import BracketSample, Estimate, InputError
from lightning_hdr.callbacks import Pictures
from lightning_hdr.datamodules import BracketSynthesis, ModuloSynthesis
from lightning_hdr.modules import AttenDenseModule, HDRModule, MergeModule, UnModNetModule
from lightning_hdr.networks import AHDRNet, AttenDense, Network, UnModNet

QUIET = {"accelerator": "cpu", "enable_progress_bar": False, "enable_model_summary": False, "logger": False}


@pytest.fixture
def data(hdr_root):
    return BracketSynthesis(root=hdr_root, batch_size=2, crop=32, case_size=32, epoch_batches=3)


class Gain(Network):
    task = "merge"

    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.tensor(0.5))

    def estimate(self, sample):
        return self.gain * sample.frames[:, 0]


class GainModule(MergeModule):
    def losses(self, sample):
        return self.network.gain.square()


def test_fit_by_epochs_load_and_predict(data):
    module = AttenDenseModule(AttenDense(4), alpha=0.7, optimizer={"name": "muon", "lr": 0.01, "decay_to": 0.1})
    trainer = Trainer(max_epochs=2, **QUIET)
    trainer.fit(module, data)
    assert trainer.global_step == module.total_steps == 6
    assert trainer.optimizers[0].param_groups[0]["lr"] == pytest.approx(0.001)
    sample = data.case("test/oak.exr")
    for kind in (AttenDenseModule, HDRModule):
        loaded = kind.load_from_checkpoint(trainer.checkpoint_callback.best_model_path).eval()
        assert (type(loaded), loaded.alpha, loaded.optimizer_settings.name) == (AttenDenseModule, 0.7, "muon")
        assert torch.equal(loaded(sample).hdr, module.eval()(sample).hdr)
    predictions = Trainer(**QUIET).predict(loaded, data)
    assert len(predictions) == 3
    assert torch.equal(predictions[0].hdr, loaded(sample).hdr)
    assert predictions[0].maps["attention_mask"].shape == (1, 32, 48)


def test_shipped_weights_load_into_a_module_and_into_the_default_network():
    module = UnModNetModule.load_from_checkpoint("unmodnet", alpha=2.0)
    assert module.alpha == 2
    assert module.network.settings == type(module.network)().settings
    assert MergeModule.load_from_checkpoint("attendense").network.settings == AttenDense().settings


@pytest.mark.parametrize(
    ("optimizer", "expected"),
    [
        ({"name": "sgd", "lr": 0.1, "warmup": 0}, 0.4),
        ({"class_path": "torch.optim.SGD", "init_args": {"lr": 0.1, "momentum": 0.9, "nesterov": True}}, 0.31),
        (partial(torch.optim.SGD, lr=0.2), 0.3),
        (lambda parameters: torch.optim.SGD(parameters, 0.3), 0.2),
        (torch.optim.Adagrad, 0.49),
    ],
)
def test_an_optimiser_is_a_dict_or_a_class_and_a_loss_a_tensor(data, optimizer, expected):
    module, trainer = GainModule(Gain(), optimizer), Trainer(max_steps=1, **QUIET)
    trainer.fit(module, data)
    assert module.network.gain.item() == pytest.approx(expected)
    trainer.save_checkpoint("a.ckpt")
    assert HDRModule.load_from_checkpoint("a.ckpt").network.gain.item() == pytest.approx(expected)


def test_a_mistyped_optimiser_setting_is_named():
    with pytest.raises(InputError, match="did you mean 'momentum'"):
        GainModule(Gain(), {"name": "sgd", "momentun": 0.9})


def test_a_loader_needs_no_trainer_and_never_repeats(data):
    loader = data.train_dataloader()
    batches = [*loader, *loader]
    assert [type(batch) for batch in batches] == [BracketSample] * 6
    assert len({batch.target.sum().item() for batch in batches}) == 6
    assert next(iter(ModuloSynthesis(batch_size=2, crop=16).train_dataloader())).modulo.shape == (2, 3, 16, 16)
    trainer = Trainer(max_epochs=1, **QUIET)
    trainer.fit(MergeModule(Gain()), loader, torch.utils.data.DataLoader([random_bracket()], batch_size=None))
    assert trainer.global_step == 3


def test_frozen_parts_keep_their_weights_and_statistics(data):
    module = AttenDenseModule(AttenDense(4, residual=False), freeze=["encoders", "decoder.[01].*"])
    before = {name: value.clone() for name, value in module.network.state_dict().items()}
    Trainer(max_steps=2, **QUIET).fit(module, data)
    changed = {name for name, value in module.network.state_dict().items() if not torch.equal(value, before[name])}
    assert {"merger.0.0.weight", "decoder.2.2.running_mean", "output.weight"} <= changed
    assert not [name for name in changed if name.startswith(("encoders", "decoder.0", "decoder.1"))]
    with pytest.raises(InputError, match="did you mean 'encoders'"):
        AttenDenseModule(AttenDense(4), freeze="encoder")


def test_our_data_and_pictures_serve_a_users_own_module(data):
    class Own(LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Conv2d(9, 3, 1)

        def forward(self, sample):
            hdr = self.layer(sample.frames.flatten(1, 2))
            return Estimate(hdr, {"one/channel": hdr[:, :1], "many": sample.frames.flatten(1, 2)})

        def training_step(self, sample):
            return (self(sample).hdr - sample.target).abs().mean()

        validation_step = training_step

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    Trainer(max_epochs=1, callbacks=[Pictures()], **QUIET).fit(Own(), data)
    drawn = {path.stem.removesuffix("_000003") for path in Path("pictures").glob("*/*.png")}
    assert drawn == {"one_channel", "many", "input", "target", "result", "error"}


class Smaller(AHDRNet):
    def __init__(self, activation="none", **kwargs):
        super().__init__(**kwargs)


class Weighted(MergeModule):
    def __init__(self, network, note="mine"):
        super().__init__(network)
        self.save_hyperparameters()
        self.weight = torch.nn.Parameter(torch.tensor(1.0))

    def losses(self, sample):
        return self.weight * super().losses(sample)["loss"]

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.5)


def test_subclasses_with_the_usual_habits_load_as_they_were_trained(data):
    module, trainer = Weighted(Smaller(width=np.int64(4))), Trainer(max_steps=2, **QUIET)
    trainer.fit(module, data)
    trainer.save_checkpoint("a.ckpt")
    loaded, sample = Weighted.load_from_checkpoint("a.ckpt"), random_bracket()
    assert module.total_steps == 2
    assert loaded.weight == module.weight != 1
    assert torch.equal(loaded(sample).hdr, module(sample).hdr)
    assert len(loaded.network.seen) == len(module.network.seen) == 4


def test_an_argument_that_cannot_be_stored_is_asked_for(data):
    trainer = Trainer(max_steps=1, **QUIET)
    trainer.fit(MergeModule(Smaller(torch.nn.ReLU, width=4)), data)
    trainer.save_checkpoint("a.ckpt")
    with pytest.raises(InputError, match="activation could not be stored"):
        MergeModule.load_from_checkpoint("a.ckpt")
    loaded = MergeModule.load_from_checkpoint("a.ckpt", network=Smaller(torch.nn.ReLU, width=4))
    assert torch.equal(loaded.network.output.weight, trainer.lightning_module.network.output.weight)


def test_overfit_batches_repeats_one_batch(data):
    targets = []

    class Watching(MergeModule):
        def losses(self, sample):
            targets.append(sample.target)
            return super().losses(sample)

    Trainer(max_epochs=3, overfit_batches=1, **QUIET).fit(Watching(Gain()), data)
    assert len(targets) == 3
    assert torch.equal(targets[0], targets[2])


def test_a_new_module_does_not_inherit_what_the_last_one_froze():
    network = UnModNet(4)
    network.predictor.head.requires_grad_(False)  # The user's own choice stays.
    for stage in ("edges", "masks", "joint"):
        UnModNetModule(network, stage=stage)
    frozen = [name for name, weight in network.named_parameters() if not weight.requires_grad]
    assert frozen == ["predictor.head.weight", "predictor.head.bias"]
