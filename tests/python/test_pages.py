"""The pages that nom writes, used in Chromium with the mouse and the keyboard."""

import itertools
import shutil

import numpy as np
import onnx.parser
import pytest
from playwright.sync_api import expect, sync_playwright
from support import layer

import nomnigraph as nom

LAYERS = 6
HOSTILE = "</script><img src=x onerror=\"document.title='run'\"><!-- &amp; https://example.invalid"


def network(metadata=False):
    """Layers of x + Softmax(x @ up / 4) @ down, named as either of PyTorch's exporters does it."""
    nodes, weights, x = [], [], "x"

    def add(scope, kind, *operands):
        name = f"{kind}_{len(nodes)}"
        label = f"node_{name}" if metadata else f"/{'/'.join(scope)}/{name}"
        nodes.append(onnx.helper.make_node(kind, operands, [name + "_out"], label))
        if metadata:
            paths = ["", *itertools.accumulate(scope, "{}.{}".format), name]
            nodes[-1].metadata_props.add(key="pkg.torch.onnx.name_scopes", value=repr(paths))
        return name + "_out"

    def constant(name, array):
        weights.append(onnx.numpy_helper.from_array(array.astype(np.float32), name))
        return name

    four = constant("four", np.array(4))
    for index in range(LAYERS):
        block = f"blocks.{index}"
        up = constant(f"up{index}", np.linspace(-index - 1, index + 1, 512).reshape(16, 32))
        down = constant(f"down{index}", np.full((32, 16), index))
        scores = add([block, "mix"], "Div", add([block, "mix"], "MatMul", x, up), four)
        mixed = add([block, "mix"], "Softmax", scores)
        x = add([block], "Add", x, add([block, "out"], "MatMul", mixed, down))
    ends = [[onnx.helper.make_tensor_value_info(name, 1, ["N", 16])] for name in ("x", x)]
    graph = onnx.helper.make_graph(nodes, "g", *ends, weights)
    return onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 20)])


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """A page must neither raise an error nor ask for another file."""
    page, faults = browser.new_page(viewport={"width": 1200, "height": 900}), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def show(page, tmp_path):
    def show(model, **options):
        model = nom.load(model) if isinstance(model, onnx.ModelProto) else model
        nom.dot(model, **options).save(tmp_path / "model.html")
        page.goto((tmp_path / "model.html").as_uri())
        return page.locator("#picture"), page.locator("#details")

    return show


def box(picture, name):
    return picture.get_by_role("button", name=name, exact=True)


@pytest.mark.parametrize("metadata", [False, True])
def test_one_layer_stands_for_all_and_scopes_open_and_close(show, metadata):
    picture, _ = show(network(metadata))
    expect(picture).to_contain_text(f"blocks.0 to blocks.5 × {LAYERS}")
    expect(box(picture, "Softmax")).to_have_count(1)
    box(picture, "close mix").click()
    expect(box(picture, "Softmax")).to_have_count(0)
    expect(box(picture, "mix")).to_contain_text("3 operators, 512 parameters")
    box(picture, "mix").dblclick()
    expect(box(picture, "Softmax")).to_be_in_viewport()


def test_boxes_follow_each_other_downwards_and_do_not_overlap(show):
    picture, _ = show(network(), whole=True)
    places = [each.bounding_box() for each in picture.locator(".leaf > .body").all()]
    assert len(places) == 5 * LAYERS + 2
    places.sort(key=lambda place: place["y"])
    assert all(a["y"] + a["height"] < b["y"] for a, b in itertools.pairwise(places))
    assert np.ptp([place["x"] + place["width"] / 2 for place in places]) < 1


def test_a_selected_operator_shows_its_weights_and_leads_to_its_neighbours(show):
    picture, details = show(network())
    box(picture, "MatMul").filter(has_text="f32[16,32]").click()
    for text in ("/blocks.0/mix/MatMul_0", "up0", "f32[N,32]", "min -1, max 1"):
        expect(details).to_contain_text(text)
    box(picture, "next layer").click()
    box(picture, "MatMul").filter(has_text="f32[16,32]").click()
    expect(details).to_contain_text("min -2, max 2")
    details.get_by_role("button", name="Div").click()
    expect(details.get_by_role("heading", level=1)).to_have_text("Div")
    box(picture, "Softmax").click()
    expect(details).to_contain_text("axis-1 (default)")


def test_the_keyboard_follows_the_main_path_and_turns_layers(show, page):
    picture, details = show(network())
    title = details.get_by_role("heading", level=1)
    for name in ("x", "MatMul", "Div", "Softmax"):
        page.keyboard.press("ArrowDown")
        expect(title).to_have_text(name)
    page.keyboard.press("[")
    expect(details).to_contain_text("/blocks.5/mix/Softmax")
    page.keyboard.press("Backspace")
    expect(title).to_have_text("mix")
    page.keyboard.press("Enter")
    expect(box(picture, "Softmax")).to_have_count(0)
    page.keyboard.press("Escape")
    expect(details).to_contain_text(f"{5 * LAYERS} operators")


def test_a_search_opens_the_way_to_what_it_finds(show, page):
    picture, details = show(network(), collapse=1)
    expect(box(picture, "Softmax")).to_have_count(0)
    page.keyboard.press("/")
    page.keyboard.type("softmax blocks.4")
    expect(page.locator("#found")).to_contain_text("1 found")
    page.keyboard.press("Enter")
    expect(box(picture, "Softmax")).to_be_in_viewport()
    expect(details).to_contain_text("/blocks.4/mix/Softmax")


def test_dragging_pans_and_keys_zoom(show, page):
    picture, _ = show(network())
    before = box(picture, "Softmax").bounding_box()
    page.mouse.move(400, 400)
    page.mouse.down()
    page.mouse.move(450, 430, steps=3)
    page.mouse.up()
    after = box(picture, "Softmax").bounding_box()
    assert (after["x"] - before["x"], after["y"] - before["y"]) == pytest.approx((50, 30), abs=0.1)
    page.keyboard.press("+")
    assert box(picture, "Softmax").bounding_box()["width"] > 1.2 * before["width"]


def test_the_page_follows_the_system_into_the_dark_and_back(show, page):
    page.emulate_media(color_scheme="dark")
    show(network())
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 24, 29)")
    page.keyboard.press("t")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_a_function_opens(show):
    head = '<ir_version: 10, opset_import: ["" : 20, "acme" : 1]>'
    model = onnx.parser.parse_model(
        f"{head} g (float[2] x) => (float[2] y) {{ a = Neg(x) b = acme.Swish(a) y = Abs(b) }}"
        '<domain: "acme", opset_import: ["" : 20]> '
        "Swish (v) => (w) { s = Sigmoid(v) w = Mul(v, s) }"
    )
    picture, _ = show(model)
    expect(box(picture, "Sigmoid")).to_have_count(0)
    picture.get_by_role("button", name="open").click()
    expect(box(picture, "Sigmoid")).to_be_visible()
    assert "<b>Sigmoid" in nom.dot(nom.load(model), open=["Swish"]).source


def test_a_near_miss_has_its_cross_and_its_reason_at_the_operator_at_fault(show, page):
    rules = "rule r: Softmax(MatMul(x, w) / 8) => x"
    picture, details = show(network(), rules=rules, match="r")
    expect(picture.get_by_text("× Div")).to_have_count(LAYERS)
    expect(picture.get_by_text("? Softmax")).to_have_count(LAYERS)
    page.keyboard.press("n")
    expect(details).to_contain_text("wanted")
    expect(details.get_by_role("heading", level=1)).to_have_text("Div")


def test_a_diff_shows_what_came_and_went(show):
    after = nom.optimize(layer(), rules="rule r: Relu(x) => Abs(x)", passes=["rules"])
    picture, details = show(layer(), diff=after)
    expect(picture).to_contain_text("− Relu")
    expect(picture).to_contain_text("+ Abs")
    expect(details).to_contain_text("1 removed")


def test_regions_have_a_colour_each(show):
    picture, _ = show(network(), target="allow Div(a, b)\nallow Softmax(a)")
    fills = [
        each.locator(".body").evaluate("body => getComputedStyle(body).fill")
        for each in box(picture, "Softmax").all()
    ]
    assert len(set(fills)) == LAYERS


def test_data_show_where_the_time_goes(show):
    picture, details = show(network(), data={"x": np.ones((512, 16), np.float32)})
    expect(details).to_contain_text("slowest")
    expect(box(picture, "MatMul").first).to_contain_text("%")


def test_a_name_stays_text(show, page):
    model = network()
    model.graph.node[2].name = HOSTILE
    model.graph.input[0].name = model.graph.node[0].input[0] = model.graph.node[4].input[0] = (
        HOSTILE
    )
    picture, details = show(model)
    picture.get_by_role("button", name="</script>").first.click()
    expect(details.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    page.get_by_role("searchbox").fill("<img")
    expect(page.locator("#found")).to_contain_text(HOSTILE)
    expect(page.locator("img")).to_have_count(0)
    assert page.title() == "model"


def test_a_trace_steps_through_its_rewrites(page, tmp_path):
    rules = "rule twice: Softmax(x / 4) => Sigmoid(x)"
    nom.optimize(nom.load(network()), rules=rules, passes=["rules"], trace=tmp_path)
    page.goto((tmp_path / "index.html").as_uri())
    expect(page.locator("#step")).to_contain_text("step 1 of")
    expect(page.locator("#before").get_by_text("Softmax").last).to_be_in_viewport()
    expect(page.locator("#after")).to_contain_text("Sigmoid")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#step")).to_contain_text("step 2 of")
