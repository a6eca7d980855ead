import pytest

from tests.support.endpoint import Reply, call
from trials.runs.models import Checkpoint, Endpoint

FORM = {"base_url": " https://models.example/v1/chat/completions/ ", "key": "sk-hidden-123", "model": "m"}


@pytest.fixture
def operator(signed_in):
    return signed_in("operator")


def test_the_key_is_encrypted_and_never_shown(operator):
    assert "sk-hidden" not in operator.post("/checkpoints/new/", FORM | {"model": ""}).text
    operator.post("/checkpoints/new/", FORM)
    checkpoint = Checkpoint.objects.get(label="m")
    endpoint = checkpoint.endpoint
    assert (endpoint.base_url, endpoint.read_key()) == ("https://models.example/v1", "sk-hidden-123")
    assert "sk-hidden" not in endpoint.encrypted_key
    for path in ("/checkpoints/", f"/checkpoints/{checkpoint.pk}/settings/", f"/endpoints/{endpoint.pk}/"):
        page = operator.get(path).text
        assert "models.example" in page and "sk-hidden" not in page and endpoint.encrypted_key not in page


def test_a_key_is_not_dropped_silently_after_another_fields_error(operator):
    assert 'name="had_key"' in operator.post("/checkpoints/new/", FORM | {"model": ""}).text
    assert "Enter the key again" in operator.post("/checkpoints/new/", FORM | {"key": "", "had_key": "1"}).text
    assert not Checkpoint.objects.exists()


def test_moving_an_endpoint_needs_its_key_again(operator):
    operator.post("/checkpoints/new/", FORM)
    path = f"/endpoints/{Endpoint.objects.get().pk}/"
    assert "never goes to another address" in operator.post(path, {"base_url": "https://other.example/v1"}).text
    operator.post(path, {"base_url": "https://models.example/v1"})
    assert Endpoint.objects.get().read_key() == "sk-hidden-123"
    operator.post(path, {"base_url": "https://other.example/v1", "forget_key": "on"})
    assert Endpoint.objects.values_list("base_url", "encrypted_key").get() == ("https://other.example/v1", "")


def test_a_second_checkpoint_shares_the_endpoint_but_not_the_label(operator):
    operator.post("/checkpoints/new/", FORM)
    second = {"endpoint": Endpoint.objects.get().pk, "model": "m"}
    assert "labelled m already" in operator.post("/checkpoints/new/", second).text
    operator.post("/checkpoints/new/", second | {"label": "m-later"})
    assert (Checkpoint.objects.count(), Endpoint.objects.count()) == (2, 1)


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("base_url", "models.example", "as in http://models.example"),
        ("requests_per_minute", "0", "greater than"),
        ("prompt_price", "nan", "number"),
        ("base_url", "", "address"),
        ("base_url", "https://me:secret@models.example/v1", "password"),
        ("key", "sk-é", "not ASCII"),
        ("model", "a\0b", "Null"),
        ("label", "control:mine", "belong to controls"),
        ("label", "a\x1bb", "printable"),
        ("order", "99999999999999999999", "less than"),
    ],
)
def test_a_bad_field_is_named_with_its_cause(operator, field, value, cause):
    errors = operator.post("/checkpoints/new/", FORM | {field: value}).context["form"].errors
    assert list(errors) == [field]
    assert cause in errors[field][0]
    assert not Endpoint.objects.exists()


def test_the_connection_test_says_what_arrived_through_each_api_and_stores_nothing(operator, endpoint):
    form = FORM | {"base_url": endpoint.url.removesuffix("/v1"), "preset": "vllm", "test": "1"}
    endpoint.paths, endpoint.respond = {"/v1/chat/completions"}, lambda body: call("echo hello")
    answer = operator.post("/checkpoints/new/", form).text
    assert "✓ tool call" in answer and "no reasoning" in answer and "--enable-prompt-tokens-details" in answer
    assert f"It answers at {endpoint.url}" in answer and "Not connected through <code>responses" in answer
    endpoint.respond = lambda body: Reply([b"<script>a web page</script>"], headers={"Content-Type": "text/html"})
    answer = operator.post("/checkpoints/new/", form).text
    assert "Not connected through <code>chat" in answer and "<script>" not in answer
    assert not Checkpoint.objects.exists()


def test_the_endpoints_models_are_listed_before_one_is_named(operator, endpoint):
    endpoint.models, endpoint.paths = ["b", '"><i>a', None], {"/v1/models"}
    form = {"base_url": endpoint.url.removesuffix("/v1"), "key": "sk-1", "list": "1"}
    answer = operator.post("/checkpoints/new/", form)
    assert answer.context["answer"] == ['"><i>a', "b"] and "<i>" not in answer.text
    assert endpoint.requests[-1]["headers"]["Authorization"] == "Bearer sk-1"
    endpoint.paths = set()
    assert "No list of models" in operator.post("/checkpoints/new/", form).text


def test_limits_and_prices_are_kept(operator):
    given = {"preset": "sglang", "concurrency": 3, "requests_per_minute": 60, "prompt_price": 2, "completion_price": 8}
    operator.post("/checkpoints/new/", FORM | given)
    assert Endpoint.objects.values_list("preset", "concurrency", "requests_per_minute").get() == ("sglang", 3, 60)
    assert Checkpoint.objects.get().prices == (2, 8, None, None)


def test_one_address_and_key_are_one_endpoint(operator):
    operator.post("/checkpoints/new/", FORM | {"concurrency": 3})
    operator.post("/checkpoints/new/", FORM | {"label": "same"})
    operator.post("/checkpoints/new/", FORM | {"label": "other", "key": "sk-other"})
    assert list(Endpoint.objects.values_list("concurrency", flat=True)) == [3, 3]
