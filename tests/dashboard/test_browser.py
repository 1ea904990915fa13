"""The admin in a real Chromium. Any console error or request to another host fails the test."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from distillation.tasks import run_pending_work_inline
from owners.models import ApiKey, Owner
from tests.dashboard_helpers import (
    create_conflict,
    create_revision,
    create_sample_data,
    get_url,
    list_page_urls,
)
from tests.factories import create_truth, get_active_truths, refetch
from truths.models import Truth

pytestmark = pytest.mark.django_db(transaction=True)

MARKUP = "</script><img src=x onerror=alert(1)>{{7*7}}\"'"
HAS_BAR_PIXELS_JS = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.some((_, at) => at % 4 == 0 && data[at + 2] - data[at] > 80 && data[at + 3] == 255);
}"""


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not chromium:
        pytest.skip("Chromium is not on PATH.")
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Playwright keeps an event loop on this thread
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def page(browser, live_server, superuser_client, settings):
    context = browser.new_context(base_url=live_server.url, viewport={"width": 1400, "height": 900})
    cookie = superuser_client.cookies[settings.SESSION_COOKIE_NAME]
    context.add_cookies([{"name": cookie.key, "value": cookie.value, "url": live_server.url}])
    page, errors = context.new_page(), []
    page.set_default_timeout(15_000)
    expect.set_options(timeout=15_000)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: request.url.startswith(live_server.url) or errors.append(request.url))
    yield page
    context.close()
    assert errors == []


def click_button(page, name):
    page.get_by_role("main").get_by_role("button", name=name).first.click()


def expect_message(page, text):
    expect(page.get_by_role("status")).to_contain_text(text)
    page.wait_for_load_state()


def test_sign_in_and_see_the_charts_drawn_in_both_themes(page, sample_data):
    page.context.clear_cookies()
    page.goto("/")
    page.get_by_label("Username").fill("root")
    page.locator("[name=password]").fill("correct horse")
    page.keyboard.press("Enter")
    page.wait_for_function("window.Chart && Object.keys(Chart.instances).length == 7")
    assert [canvas.evaluate(HAS_BAR_PIXELS_JS) for canvas in page.locator("canvas").all()] == [True] * 7
    light = page.evaluate("Chart.defaults.color")
    page.evaluate("Alpine.$data(document.documentElement).switchTheme('dark')")
    page.wait_for_function("light => Chart.defaults.color != light", arg=light)
    assert [canvas.evaluate(HAS_BAR_PIXELS_JS) for canvas in page.locator("canvas").all()] == [True] * 7


def test_pin_in_one_click_and_in_bulk_then_filter(page, ada):
    for number in range(30):
        create_truth(ada, f"Owns {number} hens")
    page.goto(get_url("truths_truth_changelist"))
    page.get_by_role("row", name="Owns 0 hens").get_by_role("button", name="Pin").click()
    expect_message(page, "Pinned 1 truth.")
    expect(page.get_by_text("Owns 0 hens")).to_be_in_viewport()
    page.get_by_label("Pinned", exact=True).select_option("no")
    expect(page.locator("tbody tr")).to_have_count(29)
    page.wait_for_load_state()
    page.get_by_label("Tick all").check()
    click_button(page, "Pin the ticked")
    expect_message(page, "Pinned 29 truths.")
    assert not Truth.objects.filter(pinned=False).exists()


def test_edit_then_undo_an_earlier_revision(page, ada):
    truth = create_truth(ada, "Lives in Tartu")
    create_revision(truth, "I moved to Ghent", "Lives in Ghent")
    page.goto(get_url("truths_truth_change", truth))
    click_button(page, "Edit")
    page.keyboard.type(", Belgium")
    click_button(page, "Save")
    expect_message(page, "Saved.")
    assert get_active_truths(ada) == ["Lives in Ghent, Belgium"]

    page.goto(get_url("changes"))
    click_button(page, "Undo")
    expect(page.get_by_text("This also undoes 1 later change")).to_be_visible()
    click_button(page, "Undo them all")
    expect_message(page, "Undone.")
    assert get_active_truths(ada) == ["Lives in Tartu"]


@pytest.mark.parametrize("input_method", ["keys", "mouse"])
def test_each_resolution_leads_to_the_next_conflict(page, ada, input_method):
    pets = ("cat", "dog", "hen", "pig")
    conflicts = [
        create_conflict(create_truth(ada, f"Has a {pet}"), f"I have no {pet}", f"Has no {pet}")
        for pet in pets
    ]
    page.goto(get_url("review"))
    link = page.locator("#nav-sidebar").get_by_role("link", name="Review")
    steps = {"Accept": "Accepted", "Reject": "Rejected", "Merge": "Merged", "Keep both": "Kept both"}
    for index, (choice, outcome) in enumerate(steps.items()):
        expect(link).to_contain_text(str(4 - index))
        if input_method == "keys":
            page.keyboard.press(choice[0].lower())
        else:
            click_button(page, choice)
        if choice == "Merge":
            page.keyboard.type(" park")  # letters that are shortcuts outside the editor
            page.keyboard.press("Control+Enter") if input_method == "keys" else click_button(
                page, "Save and go on"
            )
        expect_message(page, outcome)
    expect(page.get_by_text("Nothing needs your decision")).to_be_visible()
    assert [refetch(conflict).status for conflict in conflicts] == [
        "accepted",
        "rejected",
        "merged",
        "kept_both",
    ]
    assert get_active_truths(ada) == ["Has a dog", "Has a pig", "Has no cat", "Has no hen park", "Has no pig"]


def test_switch_owner_and_reload_a_new_key_without_making_another(page, sample_data, bob):
    page.goto(get_url("owners_apikey_add"))
    page.get_by_label("Switch owner").click()
    page.get_by_role("button", name="bob").click()
    expect(page.get_by_label("Owner", exact=True)).to_have_value("bob")
    click_button(page, "Create the key")
    expect(page.get_by_label("The key")).to_be_visible()
    page.wait_for_load_state()
    page.reload()
    expect(page.locator("tbody tr")).to_have_count(1)
    assert ApiKey.objects.filter(owner=bob).count() == 1


def test_with_many_owners_an_owner_is_selected_by_name(page, ada, bob, monkeypatch):
    monkeypatch.setattr("dashboard.scope.MANY_OWNERS_THRESHOLD", 1)
    page.goto(get_url("changes"))
    page.get_by_label("Switch owner").click()
    page.get_by_label("Owner's name").fill("ada")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Switch owner")).to_contain_text("ada")


def test_from_an_upload_to_a_corrected_profile(page, judge):
    text = "Quick one. I keep bees. I am coeliac, so no pasta."
    judge.add_extraction(text, "I keep bees", "I keep bees")
    judge.set_lasting("I keep bees", "Keeps bees")
    message = {"sender": "human", "text": text, "created_at": "2026-03-04T10:00:00Z"}
    export = json.dumps([{"uuid": "c1", "name": "Dinner", "chat_messages": [message]}]).encode()
    page.goto("/")
    page.get_by_role("link", name="Import a file").click()
    page.wait_for_load_state()
    page.set_input_files(
        "[name=file]", {"name": "conversations.json", "mimeType": "text/plain", "buffer": export}
    )
    page.get_by_label("Name", exact=True).fill("Ada")
    click_button(page, "See what it holds")
    expect(page.get_by_text("Would import 1 message for Ada.")).to_be_visible()
    click_button(page, "Import and build")
    expect(page.get_by_text("Reading messages")).to_be_visible()
    run_pending_work_inline()
    page.wait_for_url(f"**{get_url('profile')}")

    click_button(page, "Make this a truth")
    expect_message(page, "Added 1 memory")
    run_pending_work_inline()
    expect(page.locator("#truths")).to_contain_text("Keeps bees")
    click_button(page, "Correct")
    expect(page.get_by_label("Text", exact=True)).to_be_focused()
    page.keyboard.type(" in Kent")
    page.keyboard.press("Control+Enter")
    expect_message(page, "Saved.")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    click_button(page, "Copy as Markdown")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert "- Keeps bees in Kent" in page.evaluate("navigator.clipboard.readText()")

    page.locator("summary", has_text="Keeps bees in Kent").click()
    page.get_by_role("link", name="See the message").click()
    page.wait_for_load_state()
    page.locator(".message-text").evaluate(
        "({lastChild}) => getSelection().setBaseAndExtent(lastChild, 1, lastChild, 13)"
    )
    expect(page.get_by_label("Remember this")).to_have_value("I am coeliac")
    click_button(page, "Store the memory")
    expect_message(page, "Stored as a memory.")
    expect(page.locator("mark").last).to_have_text("I am coeliac")


def test_shortcuts_are_ignored_while_a_menu_is_open(page, sample_data, bob):
    page.goto(get_url("review"))
    for menu_button, menu in (
        ("#switcher summary", "#switcher .sheet"),
        (r"[x-on\:click*=openUserLinks]", "[x-show=openUserLinks]"),
    ):
        page.locator(menu_button).first.click()
        expect(page.locator(menu).first).to_be_visible()
        page.keyboard.press("a")
        page.get_by_role("heading", name="Has this changed?").click()
        expect(page.locator(menu).first).to_be_hidden()
    page.keyboard.press("r")
    expect_message(page, "Rejected")


def test_filter_keeps_the_focus_and_back_restores_a_recall_preview(page, sample_data):
    page.goto(get_url("truths_truth_changelist"))
    page.get_by_label("Category").focus()
    for category in ("personal", "professional"):
        page.keyboard.press("ArrowDown")
        page.wait_for_url(f"**category={category}*")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    expect(page.get_by_label("Category")).to_be_focused()

    page.goto(get_url("try"))
    page.get_by_label("Message").fill("Do I keep bees?")
    click_button(page, "Try it")
    page.get_by_role("link", name="Keeps two bees").click()
    page.wait_for_url("**/change/")
    page.go_back()
    expect(page.get_by_role("link", name="Keeps two bees")).to_be_visible()
    assert "bees" not in page.evaluate("JSON.stringify(localStorage)")


def test_on_a_phone_markup_stays_text_and_no_page_scrolls_sideways(page, sample_data):
    sample = create_sample_data(Owner.objects.create(name=MARKUP), MARKUP + "w" * 50)
    page.set_viewport_size({"width": 375, "height": 800})
    for url in list_page_urls(sample):
        page.goto(url)
        if url == get_url("try"):
            page.get_by_label("Owner", exact=True).select_option(MARKUP)
            page.get_by_label("Message").fill(f"Do I keep {MARKUP}?")
            click_button(page, "Try it")
            expect(page.get_by_role("heading", name="The prompt")).to_be_visible()
        assert page.locator("img[src=x]").count() == 0, url
        assert MARKUP in page.locator("body").text_content(), url
        assert page.evaluate("document.documentElement.scrollWidth") == 375, url
