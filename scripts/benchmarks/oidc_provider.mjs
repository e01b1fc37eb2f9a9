// node-oidc-provider on loopback. Arguments: the folder that it is installed in, and an access token's life in seconds.
// It prints its issuer, then one JSON line for each token request.
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [folder, seconds] = process.argv.slice(2);
const installed = createRequire(join(folder, "package.json")).resolve("oidc-provider");
const { default: Provider } = await import(pathToFileURL(installed));
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const groups = { alice: ["staff", "operators"], bob: ["staff"] };
const life = Number(seconds);

const provider = new Provider(issuer, {
  jwks: { keys: [key] },
  cookies: { keys: ["for loopback only"] },
  scopes: ["openid", "offline_access", "mcp"],
  clients: [
    {
      client_id: "example",
      client_secret: "example-client-secret",
      grant_types: ["authorization_code", "refresh_token", "client_credentials"],
      redirect_uris: ["http://127.0.0.1/callback", "http://127.0.0.1/logins/identity"],
      application_type: "native",
    },
  ],
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    revocation: { enabled: true },
    clientCredentials: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_, audience) => ({ audience, scope: "mcp", accessTokenFormat: "jwt" }),
      useGrantedResource: () => true,
    },
  },
  ttl: { AccessToken: life, ClientCredentials: life, IdToken: 600, RefreshToken: 600, Grant: 600, Session: 600, Interaction: 600 },
  rotateRefreshToken: true,
  issueRefreshToken: (_, client) => client.grantTypeAllowed("refresh_token"),
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  extraTokenClaims: (_, token) => ({ groups: groups[token.accountId] ?? [] }),
});
const report = (context, fields) => console.log(JSON.stringify({ grant: context.oidc.params?.grant_type, ...fields }));
provider.on("grant.success", (context) => report(context, { client_id: context.oidc.client.clientId, ...context.body }));
provider.on("grant.error", (context, error) => report(context, { error: error.error_detail ?? error.message }));

// In place of a login form: the header `x-account` names the person, who agrees to everything.
async function interact(request, response) {
  const { params, prompt } = await provider.interactionDetails(request, response);
  const accountId = request.headers["x-account"];
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope ?? "");
  grant.addResourceScope(params.resource, "mcp");
  const result = prompt.name === "login" ? { login: { accountId } } : { consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

const serve = provider.callback();
server.on("request", (request, response) => (request.url.startsWith("/interaction/") ? interact : serve)(request, response));
process.stdin.on("end", () => process.exit()).resume();
console.log(issuer);
