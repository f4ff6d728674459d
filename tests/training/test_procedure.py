import json
from dataclasses import replace

import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

from dartide_core.decoder.network import Decoder
from dartide_core.diffusion.denoiser import Denoiser, DenoiserConfig
from dartide_core.networks import weights
from dartide_core.networks.unet import UNetSize
from dartide_core.spec import DartideError
from dartide_training import loop, processes, thesis
from dartide_training.coats import train_texture
from dartide_training.curves import recording_sheets
from dartide_training.denoiser import DenoiserSettings, train_denoiser
from dartide_training.evaluation import judges
from dartide_training.features.stages import train_bodies
from dartide_training.loop import LoopSettings, rate_factor, train
from dartide_training.overrides import overridden
from dartide_training.presets import PRESETS
from dartide_training.stopping import Stopping, Verdict, Watch
from dartide_training.sweep import Sweep

SHEET = Image.new("RGB", (4, 4))
SMALL = DenoiserConfig(
    (1, 4), (0, 1), UNetSize((32, 32), 1, 1, 1, patch=4, context=16, heads=0, standardise=False)
)


def draw_batch(generator):
    labels = torch.randint(2, (256,), generator=generator)
    return 3 * labels[:, None, None] + torch.randn(256, 1, 4, generator=generator), labels


def mean_colours(pictures):
    """In place of Inception, whose weights are a download."""
    return torch.tensor([picture.resize((1, 1)).getpixel((0, 0)) for picture in pictures])


def events(folder):
    return EventAccumulator(str(folder)).Reload()


def test_the_thesis_rate_falls_in_two_straight_lines():
    settings = thesis.FEATURES.loop
    turn, last = 15 * thesis.EPOCH, settings.steps - 1
    steps = 0, turn / 2, turn, (turn + last) / 2, last
    rates = [settings.rate * rate_factor(step, settings) for step in steps]
    assert rates == pytest.approx([3e-4, 2.5e-4, 2e-4, 1.5e-4, 1e-4])


def drift(checkpoint, scores, patience=2, ema=0.0, interrupt_at=None):
    """A weight that counts the steps, with a score for each check. Returns it and the steps run."""
    counter, steps = nn.ParameterList([torch.zeros(())]), []

    def loss(_):
        if len(steps) == interrupt_at:
            raise KeyboardInterrupt
        steps.append(None)
        return -counter[0]

    stopping = Stopping(after=4, every=2, patience=patience)
    watch = Watch(stopping, lambda: Verdict("score", scores[len(watch.scores)], SHEET))
    settings = LoopSettings(steps=15, rate=1.0, warmup=0, cooldown=0, ema=ema)
    train(counter, loss, settings, checkpoint, watch=watch)
    return counter[0].item(), len(steps)


@pytest.mark.parametrize(
    ("scores", "kept", "taken"),
    [
        ([5, 3, 4, 3], 6, 10),
        ([5, 6, 4, 6, 3, 6, 6], 12, 15),
        ([7, 6, 5, 4, 3, 2, 1], 15, 15),
        ([float("nan"), 2, float("nan"), 3], 6, 10),
    ],
    ids=["patience ends", "a better score renews it", "the last step counts", "not a number"],
)
def test_early_stopping_keeps_the_weights_of_the_best_check(tmp_path, scores, kept, taken):
    assert drift(tmp_path / "run", scores) == (pytest.approx(kept, abs=0.01), taken)
    assert drift(tmp_path / "run", scores) == (pytest.approx(kept, abs=0.01), 0)


def test_checks_judge_the_average_and_leave_training_as_it_was(tmp_path):
    counter, settings = nn.ParameterList([torch.zeros(())]), LoopSettings(15, 1.0, (), True, 0, 0)
    train(counter, lambda _: -counter[0], replace(settings, ema=0.5), tmp_path / "plain")
    assert drift(tmp_path / "run", range(7, 0, -1), ema=0.5)[0] == counter[0].item() < 14.5


@pytest.mark.parametrize("interrupt_at", [3, 6, 9])
def test_a_resumed_run_stops_as_an_unbroken_one_does(tmp_path, monkeypatch, interrupt_at):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)
    scores = [5, 3, 4, 3]
    with pytest.raises(KeyboardInterrupt):
        drift(tmp_path / "run", scores, ema=0.5, interrupt_at=interrupt_at)

    kept, taken = drift(tmp_path / "run", scores, ema=0.5)

    assert (kept, taken + interrupt_at) == drift(tmp_path / "unbroken", scores, ema=0.5)
    written = events(tmp_path / "tensorboard" / "run")
    assert [point.step for point in written.Scalars("loss")] == list(range(1, 11))
    assert [point.value for point in written.Scalars("score")] == scores
    assert written.Images("samples")[-1].step == 10


def test_new_sheets_go_to_tensorboard(tmp_path):
    SHEET.save(tmp_path / "old.png")
    with recording_sheets(tmp_path):
        SHEET.save(tmp_path / "new.png")
    (folder,) = (tmp_path / "tensorboard" / "sheets").iterdir()
    assert events(folder).Images("new")[0].width == 4


def test_a_sweep_scores_every_cell_and_keeps_the_best_run(tmp_path):
    def judge(model, stopping):
        score = model.sample([0], [0], stopping.guidance, 2).sum().item()
        return Verdict("sum", score, SHEET)

    stopping, grid = Stopping(2, 2, 1, guidance=3), Sweep((0.1, 0.9), (0.5,), seeds=2)
    settings = DenoiserSettings(LoopSettings(3, 0.01), stopping=stopping, sweep=grid)

    model = train_denoiser(SMALL, draw_batch, settings, tmp_path / "net.checkpoint", "cpu", judge)

    table = json.loads((tmp_path / "net-sweep.json").read_text())
    cells = {(cell["dropout"], cell["guidance"]): cell["scores"] for cell in table["cells"]}
    assert cells.keys() == {(0.1, 0.5), (0.1, 3), (0.9, 0.5), (0.9, 3)}
    assert len({score for scores in cells.values() for score in scores}) == 8
    best = cells[table["kept"]["dropout"], 3][table["kept"]["seed"]]
    assert judge(model, stopping).score == best == min(cells[0.1, 3] + cells[0.9, 3])


@pytest.mark.parametrize("precision", [torch.bfloat16, torch.float16])
def test_mixed_precision_follows_full_precision_and_resumes_exactly(
    tmp_path, monkeypatch, precision
):
    def fit(name, draw=draw_batch):
        train_denoiser(SMALL, draw, DenoiserSettings(LoopSettings(16, 0.01)), tmp_path / name)
        return [point.value for point in events(tmp_path / "tensorboard" / name).Scalars("loss")]

    def interrupted(generator):
        if generator.initial_seed() == 8:
            raise KeyboardInterrupt
        return draw_batch(generator)

    full = fit("full")
    monkeypatch.setattr(processes, "precision", lambda: precision)
    mixed = fit("mixed")
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)
    with pytest.raises(KeyboardInterrupt):
        fit("resumed", interrupted)

    assert mixed != full
    assert mixed == pytest.approx(full, rel=0.15)
    assert fit("resumed") == mixed


def test_a_step_that_overflows_fp16_is_dropped_and_lowers_the_scale(tmp_path):
    counter, scales = nn.ParameterList([torch.zeros(())]), []

    def backpropagate(_, scale):
        scales.append(scale)
        counter[0].grad = torch.tensor(-scale).half().float()
        return -counter[0]

    settings = LoopSettings(steps=3, rate=1.0, warmup=0, cooldown=0, ema=0)
    loop.minimise(counter, backpropagate, settings, tmp_path / "run", "", None, scaled=True)

    assert scales == [2**16, 2**15, 2**15]
    assert counter[0].item() == pytest.approx(2, abs=0.01)


def test_both_judges_prefer_the_library_to_a_spoiled_network(
    tiny_model, tiny_prepared, monkeypatch
):
    monkeypatch.setattr(judges, "Inception", lambda *_: mean_colours)
    decoder = weights.load(Decoder, tiny_model / "decoder.safetensors")
    stopping = Stopping(0, 1, 1, samples=6, guidance=0, steps=4)
    for name, judge in [
        ("features", judges.ShapeJudge(tiny_prepared, decoder)),
        ("texture", judges.CoatJudge(tiny_prepared)),
    ]:
        network = weights.load(Denoiser, tiny_model / f"{name}.safetensors")
        trained = judge(network, stopping).score
        for buffer in network.mean, network.low, network.high:
            buffer += 6
        assert 2 * trained < judge(network, stopping).score


def changed(tmp_path, text, preset="tiny"):
    (tmp_path / "mine.toml").write_text(text)
    return overridden(PRESETS[preset], tmp_path / "mine.toml")


@pytest.mark.parametrize("preset", PRESETS)
def test_an_empty_settings_file_changes_nothing(tmp_path, preset):
    assert changed(tmp_path, "\ufeff", preset) == PRESETS[preset]


def test_a_settings_file_adds_changes_and_removes(tmp_path):
    text = """
        [features.denoiser]
        stopping.patience = 3
        sweep = {}
        loop = {segments = false, muon = true, rate = 1}
    """
    found = changed(tmp_path, text, "thesis").features.denoiser
    assert found.stopping == replace(thesis.FEATURES.stopping, patience=3)
    assert found.sweep == Sweep((0.1, 0.3, 0.5), (0.5, 3), seeds=3)
    assert found.loop == replace(thesis.FEATURES.loop, segments=None, muon=True, rate=1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps = ", "mine.toml: Invalid value"),
        ("guidance = 1000", "guidance: Input should be less"),
        ("features.denoiser.loop.step = 5", "the nearest is 'features.denoiser.loop.steps'"),
        ("features.denoiser.loop.steps = 0", "loop.steps: Input should be greater than 0"),
        ("features.denoiser.loop.rate = inf", "mine.toml: Out of range"),
        ("features.denoiser.stopping.every = 5", "stopping.after: Field required"),
        ("features.denoiser.sweep = {}", "a sweep needs `stopping`"),
        ("motion.denoiser.stopping = {after = 1, every = 1, patience = 1}", "no measure"),
    ],
)
def test_a_faulty_settings_file_is_named(tmp_path, text, message):
    with pytest.raises(DartideError, match=message):
        changed(tmp_path, text)


def test_the_stages_stop_on_ampcd_and_on_fid(tiny_prepared, tmp_path, monkeypatch):
    monkeypatch.setattr(judges, "Inception", lambda *_: mean_colours)
    text = "features.decoder.loop.steps = 2\n"
    for network in "features.denoiser", "coats.texture.training":
        text += f"{network}.loop.steps = 3\n"
        text += f"{network}.stopping = {{after=2, every=2, patience=1, samples=2, steps=1}}\n"
    preset = changed(tmp_path, text)

    train_bodies(tiny_prepared, preset.features, tmp_path / "work", tmp_path)
    train_texture(tiny_prepared, preset.coats, tmp_path / "work", tmp_path)

    for network, measure in ("features", "AMPCD"), ("texture", "FID"):
        checks = events(tmp_path / "work" / "tensorboard" / network).Scalars(measure)
        assert [check.step for check in checks] == [2, 3]
