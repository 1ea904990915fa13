import random
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memories.secrets import MASK, mask_secrets
from tests.memories.secret_examples import find_errors


def generate_token(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


KEYS = [
    f"sk-ant-api03-{generate_token(90)}",
    "sk-ant-made-up-key-for-a-test",
    f"sk-proj-{generate_token(60)}",
    "sk-abcdefghijklmnop1234567890",
    f"ghp_{generate_token(36)}",
    f"github_pat_{generate_token(70)}",
    f"glpat-{generate_token(20)}",
    f"AKIA{generate_token(16, string.ascii_uppercase)}",
    f"AIza{generate_token(35)}",
    f"hf_{generate_token(34, string.ascii_letters)}",
    f"xoxb-1234567890-1234567890-{generate_token(24)}",
    f"sk_live_{generate_token(99)}",
    f"SG.{generate_token(22)}.{generate_token(43)}",
    f"eyJ{generate_token(30)}.eyJ{generate_token(700)}.{generate_token(43)}",
    f"https://hooks.slack.com/services/T0123/B0456/{generate_token(24)}",
    f"{generate_token(18)}/{generate_token(21)}",
    "4111 1111 1111 1111",
    "5555-5555-5555-4444",
    "378282246310005",
    "3782 822463 10005",
    f"-----BEGIN OPENSSH PRIVATE KEY-----\n{generate_token(64)}\nabc=\n-----END OPENSSH PRIVATE KEY-----",
    f"-----BEGIN RSA PRIVATE KEY-----\n{'a' * 64}\n{'b' * 64}",
]
LABELED = [
    ("I use Postgres at work, the password is {}. I like task-based planning.", "made-up-pw-93!"),
    ("My password is {}", "swordfish"),
    ("My password is {} and I never change it", "sunshine"),
    ("The passphrase is {}.", "correct horse battery staple"),
    ("wifi password: {}", "Tr0ub4dor&3"),
    ("My password's {}", "hunter2"),
    ("The password for my bank account is {}, sadly", "Biscuit2019"),
    ("I changed my password to {} yesterday", "n3w-one"),
    ("I changed my password to {}.", "marmalade"),
    ("Log in as ada with password {} please", "hunter22"),
    ("the password is {}", '"open sesame"'),
    ("{} is my wifi password", "hunter22"),
    ("PGPASSWORD={} psql", "letmein"),
    ('{{"dbPassword": {}, "port": 5432}}', '"letmein"'),
    ("mysql --password={} shop", "letmein"),
    ("mysql -p{}", "SECRET"),
    ("mysqldump -u root -p{} shop", "'open sesame'"),
    ("sshpass -p {} ssh ada@example.com", "letmein"),
    ("redis-cli -h cache -a {} ping", "letmein"),
    ("Mein Passwort ist {}", "Sommer2024"),
    ("我的密码是{}，别忘了", "abc12345"),
    ("postgres://ada:{}@db.example.com:5432/shop", "letmein"),
    ("redis://:{}@cache.example.com", "p@ssw0rd"),
    ("https://example.com/feed?api_key={}&page=2", "0123456789abcdef"),
    ("curl -u ada:{} https://example.com", "letmein"),
    ("Authorization: Bearer {}", "0123456789abcdef0123"),
    ("My API key is {}.", "9f86d081884c7d659a2feaa0c55ad015"),
    ("export CLIENT_SECRET={}", "very-secret-value"),
    ("The password to the wifi is {}", "blue-horse-lamp"),
    ("I set the password as {}", "Tiger2020"),
    ("My Netflix password, {}, is old", "fluffy123"),
    ("user: ada pass: {}", "s3cr3t"),
    ("My password is {}", "Amazing"),
    ("I use the login bob with password {}", "correcthorse"),
    ("Username bob and password {}.", "letmein"),
    ("My new password is going to be {}", "Tiger2020"),
    ("My Gmail password (work) is {}", "hunter22"),
    ("<user>ada</user><password>{}</password>", "letmein"),
    ("| Password | {} |", "tulip-Harbor9"),
    ("| Site | Password |\n|---|---|\n| NAS | {0} |\n| Router | {0} |", "granite"),
    ("| user | dbadmin |\n| password | {} |\n| host | 10.0.0.4 |", "n0rthW1nd"),
    ("site,user,password\nforum,ada,{}", "pebble88"),
    ("Password\n{}\nThanks", "Hedgehog42"),
    ("the login is root / {}", "made-up-93!"),
    ("The login is admin / {}.", "changeme"),
    ("My Netflix pass: {}", "fluffy123"),
    ("My PIN is {}", "4821"),
    ("the door code is {}, ring twice", "7734"),
    ("My card number is {}", "1234 5678 9012 3456"),
]
ORDINARY = [
    "I like task-based planning and risk-adjusted-return-calculations",
    "My password is too short",
    "My password is expired, and the new password is not working",
    "I forgot my password again. The password was wrong.",
    "My password is 12 characters long",
    "My password is going to expire, and the password (again) is too short",
    "Run it as login <user> <password> staging",
    "My password is stored in Bitwarden",
    "My password manager is 1Password",
    "I use a password to open files",
    "I need a password to log in",
    "I use a password, 2FA and a key. The key is 2024-01-01.",
    "I changed my password to something longer",
    "I like PDFs with password protection, and password managers. Fill in the username and password fields.",
    "The secret is patience, and the key is consistency",
    "The key to my 2024 plan is running",
    "My key goal is 10000 steps",
    "The song's key is B-flat",
    "I have a season pass for 2024-2025",
    "max_tokens=4096 and the token limit is 200000",
    "I use sk-learn-style-pipelines-at-work",
    "Call me on +44 7700 900123 or 555-123-4567",
    "The ISBN is 978-0-306-40615-7 and the order is 4111 1111 1111 1112",
    "Commit 9fceb02d0ae598e95dc970b74767f19372d61af8 broke it",
    "The id is 123e4567-e89b-12d3-a456-426614174000",
    f"My notes are at https://docs.example.com/d/{generate_token(44)}/edit",
    "See http://localhost:8000/users/ada@example.com and ssh://git@example.com:22/repo",
    "src/components/UserProfileSettings2/AccountOverviewPanel.tsx",
    "I live at 1600 Pennsylvania Avenue and was born on 1990-04-12",
    "mysql -u root -p shop -P3306 --port=3306",
    "ski pass: Ikon",
    "ClassPass: unlimited",
    "| Password | Required |\n| Email | Optional |",
    "To do:\n- change password\n- laundry",
    "The login is slow / broken",
    "I collect bowling pins from 1985",
    "password = input() and token = os.environ['TOKEN']",
]


@pytest.mark.parametrize("key", KEYS, ids=lambda key: key[:12])
def test_secret_is_masked_by_format(key):
    assert mask_secrets(f"I pasted {key} by mistake.") == f"I pasted {MASK} by mistake."


@pytest.mark.parametrize(("sentence", "secret"), LABELED)
def test_secret_is_masked_by_label(sentence, secret):
    assert mask_secrets(sentence.format(secret)) == sentence.format(MASK)


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_untouched(text):
    assert mask_secrets(text) == text


FRAGMENTS = [
    *KEYS,
    *ORDINARY,
    MASK,
    "password",
    " is ",
    "=",
    ":",
    "://",
    "@",
    " ",
    '"',
    "key",
    "pin ",
    "1234",
    "\n",
]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=5), max_size=10).map("".join))
def test_masking_is_idempotent(text):
    assert mask_secrets(mask_secrets(text)) == mask_secrets(text)


@pytest.mark.parametrize("unit", ['password "=a ', ' ".1password', "password: ", "password\n", "| password "])
def test_repeated_label_converges_without_recursion(unit):
    masked = mask_secrets(unit * 1500 + "x. My password is hunter22")
    assert "hunter22" not in masked
    assert mask_secrets(masked) == masked


@pytest.mark.parametrize(
    ("split", "max_leaked", "max_overmasked"), [("development", 1, 0), ("held_out", 0, 3)]
)
def test_error_counts_do_not_regress(split, max_leaked, max_overmasked):
    counts = {kind: len(errors) for kind, (errors, _) in find_errors(split).items()}
    assert counts["leaked"] <= max_leaked
    assert counts["overmasked"] <= max_overmasked
