// Wine 8 refuses the socket option for keep-alive, which Pi sets on its connection to the model.
require("node:net").Socket.prototype.setKeepAlive = function () {
	return this;
};
