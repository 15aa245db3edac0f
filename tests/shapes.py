"""A checker for jaxtyping's import hook that holds JAX's arrays to their annotated shapes."""

import contextlib
import functools
import inspect

import jax
import jaxtyping


def checked(function):
    """Other types are mypy's business, and a Python number may stand for an array."""
    if function.__name__ == "__init__":
        return function  # a pytree's fields gain axes when it is stacked
    signature = inspect.signature(function)

    def check(name, value):
        annotation = function.__annotations__.get(name)
        has_shape = inspect.isclass(annotation) and issubclass(annotation, jaxtyping.AbstractArray)
        with contextlib.suppress(jaxtyping.AnnotationError):  # "d+1", where no argument gives d
            if has_shape and isinstance(value, jax.Array) and not isinstance(value, annotation):
                raise TypeError(f"{name} is {jax.typeof(value)}, not {annotation}")

    @functools.wraps(function)
    def call(*arguments, **options):
        for name, value in signature.bind(*arguments, **options).arguments.items():
            check(name, value)
        result = function(*arguments, **options)
        check("return", result)
        return result

    return call
