// Asks for the token.
import { token } from "../api.js";
import { h } from "../dom.js";
import { capital } from "../format.js";

export function signIn(error, done) {
  const hadToken = Boolean(token.get());
  token.forget();
  const field = h("input", { type: "password", required: true, autofocus: true, autocomplete: "current-password" });
  const lasting = h("input", { type: "checkbox" });
  const onsubmit = (event) => {
    event.preventDefault();
    token.set(field.value.trim(), lasting.checked);
    done();
  };
  const isRoutine = !hadToken && error.message.startsWith("a token is needed");
  return h(
    "form.card.alone",
    { onsubmit },
    h("h1", "Sign in"),
    h("p", "This sidecar shows conversations only to those who have its token, or a tenant's."),
    !isRoutine && h("p.problem", { role: "alert" }, `${capital(error.message)}.`),
    h("label.field", "Token", field),
    h("label", lasting, " Remember it on this device"),
    h("button.primary", "Sign in"),
  );
}
