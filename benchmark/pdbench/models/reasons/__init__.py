"""Why a loan's PD is what it is: each feature's part in its distance from a reference group of applicants."""
