"""Permission sets, the Curators group, and granting or revoking access to an owner."""

from django.contrib.auth.models import Group, Permission, User
from django.db import transaction
from django.db.models import Value
from django.db.models.functions import Concat

from owners.keys import revoke_key
from owners.models import ApiKey, Owner

# No such permission exists, so only a superuser has it.
SUPERUSER = "iris_truths.superuser"
CURATOR_GROUP = "Curators"
READ_PERMISSIONS = (
    "owners.view_owner",
    "truths.view_truth",
    "memories.view_memory",
    "conflicts.view_conflict",
)
WRITE_PERMISSIONS = (
    "truths.add_truth",
    "truths.change_truth",
    "memories.add_memory",
    "memories.change_memory",
)
DELETE_PERMISSIONS = ("truths.delete_truth", "memories.delete_memory")
MANAGE_PERMISSIONS = (
    *READ_PERMISSIONS,
    *WRITE_PERMISSIONS,
    *DELETE_PERMISSIONS,
    "conflicts.change_conflict",
    "owners.delete_owner",
)
# The permissions that a key's creator must hold. Otherwise a key would bypass them.
PERMISSIONS_BY_SCOPE: dict[str, tuple[str, ...]] = {
    ApiKey.Scope.TOOL: (*READ_PERMISSIONS, *WRITE_PERMISSIONS, *DELETE_PERMISSIONS),
    ApiKey.Scope.MANAGE: MANAGE_PERMISSIONS,
}
CURATOR_PERMISSIONS = (
    *MANAGE_PERMISSIONS,
    "distillation.view_run",
    "distillation.add_run",
    "owners.view_apikey",
    "owners.add_apikey",
    "owners.change_apikey",
)


@transaction.atomic
def grant_access(user: User, owner: Owner) -> None:
    """Save `user` as staff and link them to `owner`. Later edits to CURATOR_GROUP are preserved."""
    group, created = Group.objects.get_or_create(name=CURATOR_GROUP)
    if created:
        full_name = Concat("content_type__app_label", Value("."), "codename")
        permissions = Permission.objects.alias(full_name=full_name)
        group.permissions.set(permissions.filter(full_name__in=CURATOR_PERMISSIONS))
    revoke_unauthorized_keys()
    user.is_staff = True
    user.save()
    if not user.get_all_permissions():  # a user with a custom permission set keeps it
        user.groups.add(group)
    owner.users.add(user)


@transaction.atomic
def revoke_access(user_id: int, owner: Owner) -> None:
    owner.users.remove(user_id)
    revoke_unauthorized_keys()


def revoke_unauthorized_keys() -> None:
    """Revoke each key whose creator has lost access to its owner, or a permission that its scope requires.

    Call it after changing a user or a group. Revocation is permanent: restoring access restores no key.
    """
    active_ids = set(ApiKey.objects.active().values_list("pk", flat=True))
    for key in ApiKey.objects.filter(revoked_at=None).exclude(creator_name="").prefetch_related("creator"):
        if not (
            key.pk in active_ids and key.creator and key.creator.has_perms(PERMISSIONS_BY_SCOPE[key.scope])
        ):
            revoke_key(key)


def get_add_owner_permission() -> Permission:
    return Permission.objects.get(content_type__app_label="owners", codename="add_owner")


def allow_replacement_owner(user: User) -> None:
    """After `user` erases an owner, let them create one by an import, to restore its export."""
    if not user.is_superuser:
        user.user_permissions.add(get_add_owner_permission())


def adopt_replacement_owner(user: User, owner: Owner) -> None:
    """Link `user` to the owner that their import created, and revoke the permission that allowed it."""
    if not user.is_superuser:
        owner.users.add(user)
        user.user_permissions.remove(get_add_owner_permission())


def find_similar_user(username: str, exclude_id: int | None = None) -> User | None:
    """Return a user whose name equals `username`, or else differs from it only in case or width."""

    def fold_name(name: str) -> str:
        return User.normalize_username(name).casefold()

    users = User.objects.all() if exclude_id is None else User.objects.exclude(pk=exclude_id)
    names = [
        name for name in users.values_list("username", flat=True) if fold_name(name) == fold_name(username)
    ]
    return users.filter(username__in=[username] if username in names else names).first()
