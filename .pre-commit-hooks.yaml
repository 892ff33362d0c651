# always_run, since a commit that only deletes matches no file. verbose, since a pass may hold warnings, or say
# that there was nothing to verify.
- id: rlm-verify
  name: rlm verify
  description: Report what the staged change broke.
  entry: rlm hook pre-commit
  language: python
  stages: [pre-commit, pre-merge-commit, manual]
  always_run: true
  pass_filenames: false
  verbose: true
  minimum_pre_commit_version: "3.2.0"

- id: rlm-verify-push
  name: rlm verify (push)
  description: Report what the commits being pushed broke.
  entry: rlm hook pre-push
  language: python
  stages: [pre-push]
  always_run: true
  pass_filenames: false
  verbose: true
  minimum_pre_commit_version: "3.2.0"
