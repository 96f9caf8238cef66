from dataclasses import replace

import pytest

from simtrip.errors import UserError
from simtrip.recipes.loading import load_recipe
from simtrip.training import plan
from simtrip.training.cost import Cost, Job
from simtrip.training.hardware import Hardware, find_hardware

JOB = Job(images=4000, labels=40, channels=3, pretrains=True)


@pytest.fixture(autouse=True)
def steady_machine(monkeypatch):
    def cost(recipe, job, hardware):
        steps = recipe.pretrain.steps_for(job.images) + recipe.classifier.steps_for(job.images)
        return Cost(recipe.images.size / 4, steps * (recipe.views.size / 64) ** 2 / 3)

    monkeypatch.setattr(plan, "time_cost", cost)
    monkeypatch.setattr(plan, "memory_cost", lambda *arguments: (3e9, 50e6))
    monkeypatch.setattr(Hardware, "free_bytes", lambda self: 16e9)


def planned(recipe="default", budget=None, fixed=()):
    return plan.make_plan(load_recipe(recipe), JOB, find_hardware("cpu"), budget, fixed)


def test_with_no_budget_the_plan_is_the_recipe():
    assert planned() == load_recipe().but(plans={})


@pytest.mark.parametrize("budget", [60, 300, 1800])
def test_a_budget_is_filled(budget):
    assert plan.time_cost(planned(budget=budget), JOB, None).seconds == pytest.approx(budget, rel=0.05)


def test_a_budget_changes_sizes_and_encoders_but_not_the_users_settings():
    short, usual, long = planned(budget=60), planned(), planned(budget=1800)
    assert short.images.size < usual.images.size < long.images.size
    assert long.probe.partners
    assert planned(budget=700).probe.partners
    kept = planned(budget=1800, fixed={"images.size", "pretrain.steps"})
    assert (kept.images.size, kept.pretrain.steps) == (usual.images.size, usual.pretrain.steps)


@pytest.mark.parametrize("budget", [700, 1800, 30_000])
def test_more_time_goes_to_fine_tuning_before_pretraining_or_folds(budget):
    usual, long = planned(), planned(budget=budget)
    assert long.classifier.steps / usual.classifier.steps > 2 * long.pretrain.steps / usual.pretrain.steps
    assert long.classifier.fold_length < usual.classifier.fold_length


def test_spots_are_seen_closer_unless_the_user_or_the_budget_says_otherwise():
    def spotted(budget=None, fixed=()):
        return plan.make_plan(load_recipe(), replace(JOB, spots=True), find_hardware("cpu"), budget, fixed)

    assert (spotted().encoder.size, spotted().views.aim) == (160, 8)
    assert spotted(fixed={"views.aim"}).views.aim == 1
    assert (spotted(budget=60).encoder.size, spotted(budget=60).views.aim) == (96, 8)


def test_a_long_plan_says_so_and_is_chunked_to_fit(capsys):
    assert planned("simtrip-paper").pretrain.chunk == 128
    assert "more than an hour" in capsys.readouterr().err


def test_a_plan_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(Hardware, "free_bytes", lambda self: 4e9)
    with pytest.raises(UserError, match="GB of memory"):
        planned("simtrip-paper")


@pytest.mark.parametrize("text", ["10", "soon", "0m", "-5m", ""])
def test_a_time_needs_a_number_and_a_unit(text):
    with pytest.raises(UserError, match="10m"):
        plan.parse_time(text)
