// toolberth: this app's requests get the names that the merged endpoint has for its own server.
(names => {
  const host = window.parent;
  if (host === window) return;
  const tools = new Map(names.tools), mergedTools = new Set(tools.values());
  const tool = name => tools.get(name) ?? (mergedTools.has(name) ? name : names.toolPrefix + name);
  const resource = uri => {
    if (uri.startsWith(names.uriPrefix) || uri.startsWith(names.pagePrefix)) return uri;
    return uri.startsWith('ui://') ? names.pagePrefix + uri.slice('ui://'.length) : names.uriPrefix + uri;
  };
  const renamed = message => {
    if (Array.isArray(message)) return message.map(renamed);
    const {method, params} = message ?? {};
    if (method === 'tools/call' && typeof params?.name === 'string') {
      // A page, unlike a model, has room for the whole of a large result.
      return {...message, params: {...params, name: tool(params.name), _meta: {...params._meta, 'toolberth/whole': true}}};
    }
    if (method === 'resources/read' && typeof params?.uri === 'string') {
      return {...message, params: {...params, uri: resource(params.uri)}};
    }
    return message;
  };

  // A window of another origin cannot be changed, so the app gets a stand-in for it,
  // which is also the source of what the host sends.
  const postMessage = (message, ...rest) => host.postMessage(renamed(message), ...rest);
  const standIn = new Proxy({}, {get: (_, key) => key === 'postMessage' ? postMessage : host[key]});
  const source = Object.getOwnPropertyDescriptor(MessageEvent.prototype, 'source');
  Object.defineProperty(MessageEvent.prototype, 'source', {...source, get() {
    const sender = source.get.call(this);
    return sender === host ? standIn : sender;
  }});
  window.parent = standIn;
})
