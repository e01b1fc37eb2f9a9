// Preloaded into Node programs that would listen on every interface. `listen(port, host)` will not do: it binds
// later than `listen(port)`, and some of them read the address at once.
const { prototype } = require("node:net").Server;
const bind = prototype._listen2;
prototype._listen2 = function (address, port, family, ...rest) {
  return address ? bind.call(this, address, port, family, ...rest) : bind.call(this, "127.0.0.1", port, 4, ...rest);
};
