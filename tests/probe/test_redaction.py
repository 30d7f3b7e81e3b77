"""What is hidden of the text that comes from a user's code."""

import pytest

from jaxwatch.probe.redaction import shown, without_secrets


@pytest.mark.parametrize(
    "line",
    [
        "!export HF_TOKEN=hf_FAKE1234",
        "%env HF_TOKEN=hf_FAKE1234",
        "!wandb login FAKE12345678",
        "!hf login --token hf_FAKE1234",
        "!pip install git+https://me:FAKE@example.invalid/a",
        'SECRET_KEY = "FAKEwithoutdigit"',
        'hf_token: str = "hf_FAKE1234"',
        '{"Authorization": "Bearer FAKE12345678"}',
        'os.environ["WANDB_KEY"] = "FAKE12345678"',
        "could not log in with FAKE inherited",
    ],
)
def test_a_secret_is_hidden(line, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "FAKE inherited")
    assert "FAKE" not in without_secrets(line, {})


@pytest.mark.parametrize(
    "line",
    ["key = jax.random.key(12345678)", 'eos_token = "<|endoftext|>"', 'tokenizer = "gpt2-large"'],
)
def test_ordinary_code_stays(line):
    assert without_secrets(line, {"B": "1"}) == line


def test_only_numerical_settings_and_switches_are_shown():
    settings = {"OMP_NUM_THREADS": "2", "JAX_API_KEY": "a", "PIN": "10", "SLOW": "1"}
    assert list(shown(settings).values()) == ["2", "<hidden>", "<hidden>", "1"]
