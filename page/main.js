// Shows the view that the address names: "#" or "#operators/OPERATOR/TARGET".

import { byId } from "./dom.js";
import { startModelView } from "./model.js";
import { showOperators } from "./operators.js";

function route() {
    const [view, operator, target] = location.hash.slice(1).split("/");
    const shown = view === "operators" ? view : "model";
    for (const name of ["model", "operators"]) {
        byId(name).hidden = name !== shown;
        byId(`to-${name}`).ariaCurrent = name === shown ? "page" : null;
    }
    if (shown === "operators") {
        showOperators(operator, target?.replace("%40", "@").replace("%2B", "+"));
    } else byId("cell").close();
}

startModelView();
addEventListener("hashchange", route);
route();
