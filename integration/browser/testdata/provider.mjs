// A real OIDC provider on loopback. Any password signs in as the login that is typed.

import {once} from 'node:events';
import {createServer} from 'node:http';
import Provider from 'oidc-provider';

const groups = {alice: ['eng'], bob: ['eng'], olga: ['ops']};

const server = createServer().listen(0, '127.0.0.1');
await once(server, 'listening');
const issuer = `http://127.0.0.1:${server.address().port}`;

const provider = new Provider(issuer, {
  clients: [
    // A native client's redirect may have any port, which the gateways do not have yet.
    {client_id: 'toolberth', client_secret: 'hush', application_type: 'native', redirect_uris: ['http://127.0.0.1/oauth/callback'],
      grant_types: ['authorization_code', 'refresh_token']},
    {client_id: 'ci', client_secret: 'hush', redirect_uris: [], response_types: [], grant_types: ['client_credentials']},
  ],
  claims: {openid: ['sub'], email: ['email', 'email_verified'], groups: ['groups']},
  findAccount: (_, login) => ({
    accountId: login,
    claims: () => ({sub: login, email: `${login}@example.com`, email_verified: true, groups: groups[login] ?? []}),
  }),
  issueRefreshToken: () => true,
  pkce: {required: () => true},
  features: {
    clientCredentials: {enabled: true},
    resourceIndicators: {enabled: true, getResourceServerInfo: (_, audience) => ({audience, scope: '', accessTokenFormat: 'jwt'})},
  },
});
server.on('request', provider.callback());
console.log(`issuer ${issuer}`);
