"""How `fix` expects to find PyTorch's own operators in a file."""

DOMAIN = "org.pytorch.aten"


def adaptive_name(is_max: bool, rank: int) -> str:
    return f"adaptive_{'max' if is_max else 'avg'}_pool{rank}d"
