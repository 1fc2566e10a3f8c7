document.body.append("BotScreen");
