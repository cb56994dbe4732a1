from portal.websocket.consumer import ChatConsumer

websocket = ChatConsumer.as_asgi()
