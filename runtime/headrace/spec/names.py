"""The names that manifests give to things."""

from typing import Annotated

from pydantic import Field

GROUP = "headrace.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

MAX_NAME = 63
LABEL_PATTERN = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
SUBDOMAIN_PATTERN = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
STEP_PATTERN = r"^[A-Za-z0-9][-_A-Za-z0-9]*$"
SOURCE_PATTERN = r"^[A-Za-z0-9][-_A-Za-z0-9]*(\.(else|errors))?$"
MEMORY_PATTERN = r"^[1-9][0-9]{0,5}(Mi|Gi)$"
FUNCTION_PATTERN = r"^[\w.]+:\w+$"

# How an error message spells each pattern.
SPELLINGS = {
    LABEL_PATTERN: "lower-case letters, digits and '-'",
    SUBDOMAIN_PATTERN: "lower-case letters, digits, '-' and '.'",
    STEP_PATTERN: "letters, digits, '-' and '_'",
    SOURCE_PATTERN: "job, STEP, STEP.else or STEP.errors",
    MEMORY_PATTERN: "a whole number and Mi or Gi, such as 512Mi",
    FUNCTION_PATTERN: "module:name",
}

# Of a Queue or a Flow. It has no dots, so that it is one token of a NATS subject.
Name = Annotated[str, Field(pattern=LABEL_PATTERN, max_length=MAX_NAME)]
# Of another Kubernetes object, such as a Secret.
ObjectName = Annotated[str, Field(pattern=SUBDOMAIN_PATTERN, max_length=253)]
StepName = Annotated[str, Field(pattern=STEP_PATTERN, max_length=MAX_NAME)]
SourceName = Annotated[str, Field(pattern=SOURCE_PATTERN, max_length=MAX_NAME + len(".errors"))]
Text = Annotated[str, Field(min_length=1)]
