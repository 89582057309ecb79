cargo install --locked --root "$GEN_ROOT" --git "$GEN_URL" --rev "$GEN_VERSION" gitops-gen
