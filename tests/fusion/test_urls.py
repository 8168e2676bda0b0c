import pytest

from fusion._support.urls import without_secrets


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("cannot read http://me:pw@host/a.png: gone", "cannot read http://host/a.png: gone"),
        ("HTTPS://token@host", "HTTPS://host"),
        ("http://me@firm.test:p@ss@host:80/a@b", "http://host:80/a@b"),
        ("s3://KEY:with/slash+@bucket/in", "s3://bucket/in"),
        ("https://host/a.csv?X-Amz-Signature=1%2F&e=2: gone", "https://host/a.csv: gone"),
        ("404, url='http://host/a?token'", "404, url='http://host/a'"),
        ("abfs://c@account/in?sv=1&sig=2", "abfs://c@account/in"),
        ('{"a": "{\\"w\\": \\"http://u:p@h/m?s=1\\"}"}', '{"a": "{\\"w\\": \\"http://h/m\\"}"}'),
        ("http://a:b@one/x?s=1, http://c:d@two/y", "http://one/x, http://two/y"),
    ],
)
def test_logins_and_queries_are_removed(text, clean):
    assert without_secrets(text) == clean


@pytest.mark.parametrize(
    "text",
    [
        "sftp://keeper@host:22/in/a@2x.png",
        "http://host:9000/in/a@2x.png",
        "http://[::1]:9000/in/a@2x.png",
        "s3://bucket/12:00/what?.png",
        "/in/me:pw@host?a=b",
        '["s3://bucket", "12:00", "a@b"]',
    ],
)
def test_names_that_only_look_like_secrets_stay(text):
    assert without_secrets(text) == text
